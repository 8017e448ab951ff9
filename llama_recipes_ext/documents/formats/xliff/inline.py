"""A segment of XLIFF or TMX as text and inline markup. Translating and training both read it so."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from llama_recipes_ext.documents.codes import CODE, is_tag, pairs_among, tag_name, text_and_codes
from llama_recipes_ext.documents.formats.xliff import statements
from llama_recipes_ext.documents.formats.xml_units import Element, local_name
from llama_recipes_ext.documents.marking import Inline, Piece

_AROUND_TEXT = ("g", "pc", "mrk", "hi")
_PLACEHOLDERS = ("ph", "x", "ut")
_PHRASE_MARK = re.compile(r"(\{(?:\d+|[biu^_]+)>|<(?:\d+|[biu^_]+)\}|\{(?:\d+|j)\})")  # Phrase writes tags as text
_UNPAIRED = {"open": "gs", "close": "ge"}  # names that can't be taken for a pair

Stated = dict[tuple[str, str], str]  # codes by `_counterpart`


@dataclass(frozen=True)
class Code:
    """Codes that are equal can stand for each other, also in another language's segment."""

    identity: Hashable
    node: Element | str = field(compare=False)  # where it was read: an element, text, or a list of those
    encloses: bool = field(default=False, compare=False)  # whether it is only the element's start or end tag
    partner: str = field(default="", compare=False)


def pieces_of(segments: Sequence[Element], phrase_codes: dict[str, str] | None = None) -> list[list[Piece]]:
    """A code reads the same in all of these, though only one of them may say what it stands for."""
    stated: Stated = {}
    for element in (element for segment in segments for element in segment.iterdescendants("*")):
        if statements.id_of(element) and not stated.get(_counterpart(element)):
            stated[_counterpart(element)] = statements.stated_code(element)
    return [_Reader(stated, phrase_codes).content(segment) for segment in segments]


def code_of(inline: Inline) -> Code:
    assert isinstance(inline.original, Code)
    return inline.original


class _Reader:
    def __init__(self, stated: Stated, phrase_codes: dict[str, str] | None) -> None:
        self._stated = stated
        self._phrase_codes = phrase_codes
        self._numbers = count(1)

    def content(self, element: Element) -> list[Piece]:
        level: list[Piece | list[Piece]] = [*self._text(element.text)]
        parts = iter(element)
        for part in parts:
            if local_name(part) == "sm" and part.get("translate") == "no":
                stretch = _stretch(part, parts)
                level += [_lone("x", stretch, statements.id_of(part)), *self._text(stretch[-1].tail)]
            else:
                level += [*self._element(part), *self._text(part.tail)]
        return _paired(level)

    def _element(self, element: Element) -> list[Piece | list[Piece]]:
        name, label = local_name(element), statements.id_of(element)
        if not name or element.get("mtype") == "x-sdl-deleted":
            return []
        if name in _AROUND_TEXT:
            return [self._around_text(element)]
        code = self._code(element)
        kind = statements.kind_of_element(element, code)
        if kind == "lone":
            number = next(self._numbers)
            return [_lone(statements.lone_name(code, label or str(number)), element, label or code)]
        partner = statements.partner_key(element, code)
        return [Inline(kind, statements.pair_name(code), Code(label or code or partner, element, partner=partner))]

    def _around_text(self, element: Element) -> list[Piece]:
        label = statements.id_of(element) or element.get("mid", "")
        is_protected = element.get("translate") == "no" or element.get("mtype") == "protected"
        if is_protected or not (element.text or len(element)):
            return [_lone("x", element, label)]
        name = statements.pair_name(self._code(element))
        code = Code((label, element.tag, element.prefix), element, encloses=True)
        return [Inline("open", name, code), *self.content(element), Inline("close", name, code)]

    def _code(self, element: Element) -> str:
        return statements.stated_code(element) or self._stated.get(_counterpart(element), "")

    def _text(self, text: str | None) -> Iterator[Piece]:
        if self._phrase_codes is None:
            yield from _with_escaped_tags(text or "")
            return
        for place, part in enumerate(_PHRASE_MARK.split(text or "")):
            yield from [_phrase_mark(part, self._phrase_codes)] if place % 2 else _with_escaped_tags(part)


def _counterpart(element: Element) -> tuple[str, str]:
    """What an element has in common with the same code in another language's segment."""
    name = local_name(element)
    return "ph" if name in _PLACEHOLDERS else name, statements.id_of(element)


def _stretch(start: Element, later: Iterator[Element]) -> list[Element]:
    """From an XLIFF 2 start marker to its end marker, with the text in between."""
    nodes = [start]
    for element in later:
        nodes += [nodes[-1].tail or "", element]
        if element.get("startRef") == start.get("id"):
            break
    return nodes


def _lone(name: str, node: Element | str, identity: str = "") -> Inline:
    return Inline("lone", name, Code(name if CODE.fullmatch(name) else identity, node))


def _with_escaped_tags(text: str) -> Iterator[Piece]:
    """Escaped HTML is markup to the program that shows it."""
    for place, part in enumerate(text_and_codes(text)):
        if place % 2 and is_tag(part):
            yield Inline(
                statements.kind_of_code(part), statements.pair_name(part), Code(part, part, partner=tag_name(part))
            )
        elif part:
            yield part


def _phrase_mark(mark: str, codes: dict[str, str]) -> Inline:
    label = mark[1:-1]
    if mark == "{j}":  # where two segments were joined
        return _lone(statements.BREAK, mark, mark)
    if mark == f"{{{label}}}":
        return _lone(statements.lone_name(codes.get(label, ""), label), mark, label)
    name = statements.pair_name(f"<{label}>")
    return Inline("open" if mark.endswith(">") else "close", name, Code(label, mark, partner=f"#{label}"))


def _paired(level: list[Piece | list[Piece]]) -> list[Piece]:
    """Halves pair only within one element, so that no arrangement of the pairs can break the XML."""
    halves = {place: each for place, each in enumerate(level) if isinstance(each, Inline) and each.kind != "lone"}
    places = list(halves)
    for opening, closing in pairs_among([(each.kind, code_of(each).partner) for each in halves.values()]).items():
        first, second = halves.pop(places[opening]), halves.pop(places[closing])
        level[places[closing]] = Inline("close", first.name, replace(code_of(second), identity=code_of(first).identity))
    for place, half in halves.items():
        level[place] = replace(half, name=_UNPAIRED[half.kind])
    return [piece for each in level for piece in (each if isinstance(each, list) else [each])]
