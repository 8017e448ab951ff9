"""What the model need not see within a cue: line breaks, timestamps, and the tags that only restart at those."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from llama_recipes_ext.documents.formats.prose.tokens import Token
from llama_recipes_ext.documents.formats.subtitles.markup import TIMESTAMP


class Seam(NamedTuple):
    written: str  # `</i>\n<i>`
    tags: str  # all that is left of it in a translation that is too short to be cut
    share: float  # of its phrase's text that comes before it

    def at(self, space: str) -> str:
        return space + self.written if self.written == self.tags else self.written


def without_seams(source: str, tokens: Sequence[Token]) -> tuple[list[Token], list[Seam]]:
    words = [place for place, token in enumerate(tokens) if token.kind in ("text", "word")]
    stretches = _stretches(tokens[words[0] : words[-1] + 1], ("space", "open", "close", "mark"))
    # Tags can stay out of the text only if all do, or they might come to cross the others.
    if not all(_restarts(stretch) for stretch in stretches if any(map(_is_tag, stretch))):
        stretches = _stretches(tokens, ("space",))
    length = sum(len(token.text) for token in tokens if token.kind == "text")
    kept: list[Token] = []
    seams = []
    seen = 0
    for stretch in stretches:
        seen += sum(len(token.text) for token in stretch if token.kind == "text")
        if any(map(_is_cut, stretch)):
            tags = "".join(source[slice(*token.span)] for token in stretch if token.kind != "space")
            seams.append(Seam(source[stretch[0].start : stretch[-1].end], tags, seen / length))
            kept += [token for token in stretch if token.kind == "space"]
        else:
            kept += stretch
    return kept, seams


def _stretches(tokens: Sequence[Token], kinds: tuple[str, ...]) -> list[list[Token]]:
    return [list(stretch) for _, stretch in groupby(tokens, lambda token: token.kind in kinds or _is_time(token))]


def _restarts(stretch: list[Token]) -> bool:
    closed = [token.text for token in stretch if token.kind == "close"]
    opened = [token.text for token in stretch if token.kind == "open"]
    return any(map(_is_time, stretch)) or (any(map(_is_cut, stretch)) and closed[::-1] == opened)


def _is_tag(token: Token) -> bool:
    return token.kind in ("open", "close", "mark")


def _is_time(token: Token) -> bool:
    return token.kind == "mark" and token.text == TIMESTAMP


def _is_cut(token: Token) -> bool:
    return _is_time(token) or (token.kind == "space" and token.text[0] in "\r\n")
