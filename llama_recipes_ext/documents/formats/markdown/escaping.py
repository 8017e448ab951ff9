"""A translation as Markdown in which its text stays text."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from llama_recipes_ext.documents.formats.prose.passages import Passage
from llama_recipes_ext.documents.formats.prose.splicing import Part, Replacements, Slot, Span
from llama_recipes_ext.documents.formats.prose.tokens import Token

# Only what could be misread is escaped, since people read Markdown's source too.
_ANYWHERE = (
    r"[\\`*\[\]~|]|(?<![^\W_])_|_(?![^\W_])|<(?! )|&(?=#?\w+;)|\{(?=[{%#:.]|$)"
    r"|(?<=www)\.|:(?=//)|(?<![^ ])#(?=#*$)|\$(?=[^\s\d][^$]{0,256}\$|\$)"
)
_IN_TEXT = re.compile(_ANYWHERE)
_IN_TITLE = re.compile(rf"""{_ANYWHERE}|["'()]""")
_LINE_START = re.compile(r"\A(?:\d{1,9}(?=[.)](?: |$))|(?=[#>+=:-]|!!!|\?\?\?))")
_STRAY = re.compile(r"\\.|([`*_~\[<])")
# Backslashes do not work before a closing backtick or a cell's bar, and templates and older parsers ignore them.
_AS_REFERENCES = {"`": "&#96;", "<": "&lt;", "&": "&amp;", "{": "&#123;"}
_MERGING = {"``", "][", "$$"}
_LOOK_BACK = 128  # characters


def written(passage: Passage, source: str, begins_line: bool, translation: str) -> list[Part]:
    """`begins_line` says whether `source` does."""
    pieces = _with_space_outside(list(passage.filled(translation)))
    start, end = passage.span
    line = source[max(0, start - _LOOK_BACK) : start].rstrip(" \t")
    starts_line = line.endswith("\n") or (begins_line and not line)
    neighbours = [Token("text", max(0, start - 1), start), *pieces, Token("text", end, end + 1)]
    shown = [each if isinstance(each, str) else source[each.start : each.end] for each in neighbours]
    parts: list[Part] = []
    for place, (last, piece) in enumerate(pairwise(neighbours), 1):
        if isinstance(piece, str):
            text = _beside(shown[place - 1][-1:], _IN_TEXT.sub(_escape, piece), shown[place + 1][:1])
            parts.append(_LINE_START.sub(r"\g<0>\\", text) if starts_line and place == 1 else text)
            continue
        is_new_neighbour = isinstance(last, Token) and last.end != piece.start
        if is_new_neighbour and shown[place - 1][-1:] + shown[place][:1] in _MERGING:
            parts.append(" ")
        if place <= len(pieces):
            parts.append(piece.span)
    return parts


def written_aside(passage: Passage, translation: str) -> list[Part]:
    return [
        _IN_TITLE.sub(_escape, each) if isinstance(each, str) else each.span for each in passage.filled(translation)
    ]


def without_bars(attribute: Slot, translation: str) -> list[Part]:
    """One would end a table's cell, even within a tag."""
    return [each.replace("|", "&#124;") if isinstance(each, str) else each for each in attribute.fill(translation)]


def strays_escaped(source: str, start: int, end: int) -> Replacements:
    """For old text. Its delimiters had no partner, but might find one now."""
    return {Span(*found.span()): [_escape(found)] for found in _STRAY.finditer(source, start, end) if found[1]}


def _escape(found: re.Match[str]) -> str:
    if found[0] == "\\" and found.end() == len(found.string):
        return "&#92;"
    return _AS_REFERENCES.get(found[0], "\\" + found[0])


def _beside(before: str, text: str, after: str) -> str:
    """So that a link becomes no image, and a footnote no link or definition."""
    if before == "]" and text.startswith(("(", ":")):
        text = "\\" + text
    return text[:-1] + "\\!" if after == "[" and text.endswith("!") else text


def _with_space_outside(pieces: list[str | Token]) -> list[str | Token]:
    """`* this *` is no emphasis."""
    for kind, strip in (("close", str.rstrip), ("open", str.lstrip)):  # forwards, then backwards
        pieces = list(_moved_past(kind, pieces, strip))[::-1]
    return pieces


def _moved_past(kind: str, pieces: list[str | Token], strip: Callable[[str], str]) -> Iterator[str | Token]:
    """Without the space before a tag of this kind, which comes after it instead, and without that at the end."""
    is_owed = False
    for piece, following in pairwise([*pieces, None]):
        is_tag = isinstance(piece, Token) and piece.kind == kind
        if is_owed and not is_tag:
            is_owed = False
            if not isinstance(piece, str) or not (piece[0] if kind == "close" else piece[-1]).isspace():
                yield " "
        if isinstance(piece, str) and (following is None or (isinstance(following, Token) and following.kind == kind)):
            is_owed = strip(piece) != piece
            piece = strip(piece)
        if piece:
            yield piece
