"""Where one text ends and the next begins."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from llama_recipes_ext.documents.formats.prose.tokens import Token
from llama_recipes_ext.languages.codes import has_letters

_SENTENCE_END = re.compile(r"""[.!?:…。！？]["'”’»)]?$""")
_MENU_SEPARATORS = {"|", "·", "•", "»", "›"}
_LOOK_AROUND = 8  # tokens


def runs(tokens: Sequence[Token]) -> Iterator[range]:
    """The stretches of tokens that are translated as one."""
    cuts = [place for place in range(len(tokens)) if _is_cut(tokens, place)]
    for before, after in pairwise([-1, *cuts, len(tokens)]):
        run = range(before + 1, after)
        if any(has_words(tokens[place]) for place in run):
            yield from _menu_items(tokens, run) or [run]


def has_words(token: Token) -> bool:
    return token.kind == "text" and has_letters(token.text)


def ends_a_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-2:]))


def _is_cut(tokens: Sequence[Token], place: int) -> bool:
    token = tokens[place]
    if token.kind == "break":  # it ends a line of an address or a post, unless the sentence plainly goes on
        before, after = _neighbours(tokens, place, ("space", "open", "close"))
        goes_on = after.kind == "text" and after.text[:1].islower()
        return not (goes_on and before.kind in ("text", "word") and not ends_a_sentence(before.text))
    if token.kind == "text" and token.text in _MENU_SEPARATORS:
        return any(map(_is_link, _neighbours(tokens, place, ("space",))))
    return token.kind == "boundary"


def _neighbours(tokens: Sequence[Token], place: int, skipped: tuple[str, ...]) -> Iterator[Token]:
    for side in (reversed(tokens[max(0, place - _LOOK_AROUND) : place]), tokens[place + 1 : place + _LOOK_AROUND]):
        yield next((token for token in side if token.kind not in skipped), Token("boundary", 0, 0))


def _is_link(token: Token) -> bool:
    """Custom elements, which have a hyphen in their name, are mostly tabs, cards and buttons."""
    return token.kind in ("open", "close") and (token.text == "a" or "-" in token.text)


def _menu_items(tokens: Sequence[Token], run: range) -> list[range]:
    """Each link by itself, if there are several and no words between them."""
    items = []
    opening = None
    for place in run:
        token = tokens[place]
        if _is_link(token):
            if opening is not None:
                items.append(range(opening + 1, place))
            opening = place if token.kind == "open" else None
        elif opening is None and has_words(token):
            return []
    if opening is not None:
        items.append(range(opening + 1, run.stop))
    return items if len(items) > 1 else []
