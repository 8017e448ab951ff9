"""Which elements are open, and so which text is translated, also where end tags are missing."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from llama_recipes_ext.documents.formats.html import vocabulary
from llama_recipes_ext.documents.formats.html.tags import Tag
from llama_recipes_ext.documents.formats.html.vocabulary import APART, BLOCKS, IMPLIED_ENDS, VOID
from llama_recipes_ext.documents.formats.prose.tokens import LONGEST_ADDRESS, Token, TokenKind, spell_an_address

_ANY_BLOCK = "#block"


class _Element(NamedTuple):
    tag: Tag
    is_translated: bool
    tokens: list[Token]  # of the stretch in which it was opened
    place: int


class Elements:
    """What is open at the end of one stretch is still open in the next, as between Markdown's blocks."""

    def __init__(self, src: str) -> None:
        self._src = src
        self._open: list[_Element] = []
        self._depths: dict[str, list[int]] = defaultdict(list)
        self._tokens: list[Token] = []
        self._translated_tags: list[Tag] = []
        self._last_translated = -1

    @property
    def is_translating(self) -> bool:
        return not self._open or self._open[-1].is_translated

    def read(self, items: Iterable[Tag | Token]) -> tuple[list[Token], list[Tag]]:
        """The tokens, and the start tags whose attributes are translated."""
        self._tokens, self._translated_tags, self._last_translated = [], [], -1
        for item in items:
            if isinstance(item, Token):
                self._add(item, self.is_translating)
            elif item.is_closing:
                self._end(item)
            else:
                self._start(item)
        return self._tokens, self._translated_tags

    def _add(self, token: Token, is_translated: bool) -> None:
        if is_translated:
            self._last_translated = len(self._tokens)
        self._tokens.append(token if is_translated else token._replace(kind="boundary"))

    def _start(self, tag: Tag) -> None:
        if tag.name in BLOCKS:
            self._end_implied(("p",), ("button", "object", "template"))
        if tag.name in IMPLIED_ENDS:
            self._end_implied(*IMPLIED_ENDS[tag.name])
        inherited = self.is_translating
        is_translated = vocabulary.is_translated(tag, inherited, self._src)
        if is_translated:
            self._translated_tags.append(tag)
        if tag.name in VOID or tag.closes_itself:
            self._add(Token(vocabulary.lone_kind(tag), tag.start, tag.end, tag.name), inherited)
            return
        is_translated = is_translated and not vocabulary.holds_code(tag)
        for name in _names_of(tag):
            self._depths[name].append(len(self._open))
        self._open.append(_Element(tag, is_translated, self._tokens, len(self._tokens)))
        self._add(_token(tag, "open"), inherited and is_translated)

    def _end(self, tag: Tag) -> None:
        depth = self._nearest([tag.name])
        element = self._open[depth] if depth >= 0 else None
        # As in a browser, a stray `</span>` does not end the block that it stands in.
        if not element or (tag.name not in APART and element.is_translated and depth < self._nearest([_ANY_BLOCK])):
            self._add(_token(tag, "close"), self.is_translating)
            return
        self._close_from(depth)
        if self.is_translating and element.tokens is self._tokens and self._stays_whole(element):
            del self._tokens[element.place :]
            self._add(Token(vocabulary.lone_kind(element.tag), element.tag.start, tag.end, tag.name), True)
        else:
            self._add(_token(tag, "close"), self.is_translating and element.is_translated)

    def _stays_whole(self, element: _Element) -> bool:
        if not element.is_translated:
            return self._last_translated < element.place
        is_short_link = element.tag.name == "a" and len(self._tokens) - element.place <= LONGEST_ADDRESS
        return is_short_link and spell_an_address(self._tokens[element.place + 1 :])

    def _end_implied(self, names: Iterable[str], unless_within: Iterable[str]) -> None:
        while (depth := self._nearest(names)) > self._nearest(unless_within):
            self._close_from(depth)

    def _nearest(self, names: Iterable[str]) -> int:
        return max((depths[-1] for name in names if (depths := self._depths[name])), default=-1)

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            for name in _names_of(self._open.pop().tag):
                self._depths[name].pop()


def _names_of(tag: Tag) -> list[str]:
    return [tag.name, _ANY_BLOCK] if tag.name in BLOCKS else [tag.name]


def _token(tag: Tag, kind: TokenKind) -> Token:
    return Token("boundary" if tag.name in APART else kind, tag.start, tag.end, tag.name)
