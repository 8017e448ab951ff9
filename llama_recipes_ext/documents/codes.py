"""Codes are the inline tags and placeholders of a text. A translation must have each of them, and no others."""

import re
from collections.abc import Iterator
from typing import Literal

Kind = Literal["open", "close", "lone"]

_ATTRIBUTE = r"""\s+[\w:.@-]{1,64}(?:\s*=\s*(?:"[^"]{0,4096}"|'[^']{0,4096}'|[^\s"'<>]{1,4096}))?"""
# `<no name given>` is prose, so a tag with attributes must give one of them a value. i18next numbers its tags.
_TAG = rf"</?(?:[A-Za-z][A-Za-z\d:._-]{{0,63}}|\d{{1,3}})(?:(?=[^<>]{{0,256}}=)(?:{_ATTRIBUTE}){{1,64}})?\s*/?>"
_COMMENT = r"<!--[^<>]{0,4096}-->"
_CONVERSION = r"[-+#0']{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh?|ll?|[Lzjt](?=[diufg]))?[A-Za-z@]"
_IN_ORDER = rf"(?<![0-9])%{_CONVERSION}|%[sd](?![A-Za-z])"  # after a number it is mostly a percentage, as in 5%ig
_PRINTF = rf"%%|%(?:\([\w. -]{{1,64}}\)|<\w{{1,64}}>|[1-9]\d?\$){_CONVERSION}|{_IN_ORDER}|(?<![0-9])%L?[1-9](?![0-9])"
_FIELD = r"[\w.\[\]-]{0,64}(?:![rsa])?(?::[^{}\s]{0,32}|, ?(?:number|date|time)(?:,[^{}\n]{1,64})?)?"
_BRACES = rf"\{{\{{\{{?[^{{}}\n]{{1,256}}\}}\}}\}}?|\{{%[^{{}}\n]{{1,256}}%\}}|[$%]?\{{(?:{_FIELD}| ?!?\$?[\w.-]{{1,64}} ?)\}}"
_VARIABLE = r"\$t\([^()\n]{1,128}\)|(?<![A-Za-z0-9])\$[A-Za-z_][A-Za-z0-9_]{1,63}\$?"
_WEBLATE = r"\[X\d{1,6}X\]"

FIRST_CHARACTERS = "<%{$["
CODE = re.compile(rf"(?=[<%{{$\[])(?:{_TAG}|{_COMMENT}|{_PRINTF}|{_BRACES}|{_VARIABLE}|{_WEBLATE})")
_NAME = re.compile(r"</?([^\s/>]+)")
_FILLED_IN_ORDER = re.compile(rf"%{_CONVERSION}|\{{(?:[!:].*)?\}}")
_VOID_TAGS = {"area", "br", "hr", "img", "input", "wbr"}


def text_and_codes(text: str) -> Iterator[str]:
    """Text, code, text, ..."""
    position = 0
    for code in CODE.finditer(text):
        yield text[position : code.start()]
        yield code[0]
        position = code.end()
    yield text[position:]


def is_tag(code: str) -> bool:
    return code.startswith("<")


def tag_name(code: str) -> str:
    found = _NAME.match(code)
    return found[1] if found else ""


def kind_of(code: str) -> Kind:
    if code.startswith("</"):
        return "close"
    is_lone = not is_tag(code) or code.startswith("<!") or code.endswith("/>") or tag_name(code).lower() in _VOID_TAGS
    return "lone" if is_lone else "open"


def is_filled_in_order(code: str) -> bool:
    """`%s` and `{}` get their values by position, so they can't change places."""
    return bool(_FILLED_IN_ORDER.fullmatch(code))


def unwrapped(text: str) -> tuple[str, str, str]:
    """The tags before and after a sentence that have no place within it, and the sentence between them."""
    codes = list(CODE.finditer(text))
    partners = pairs_among([(kind_of(code[0]), tag_name(code[0])) for code in codes])
    partners |= {closing: opening for opening, closing in partners.items()}
    first, last, start, stop = 0, len(codes) - 1, 0, len(text)
    while first <= last:
        opens = not text[start : codes[first].start()].strip()
        closes = not text[codes[last].end() : stop].strip()
        encloses = opens and closes and partners.get(first) == last
        takes_first = encloses or (opens and first not in partners and _is_no_word(codes[first][0]))
        takes_last = encloses or (closes and last not in partners and _is_no_word(codes[last][0]) and not takes_first)
        if not (takes_first or takes_last):
            break
        if takes_first:
            start, first = codes[first].end(), first + 1
        if takes_last:
            stop, last = codes[last].start(), last - 1
    sentence = text[start:stop].strip()
    start = text.index(sentence, start)
    return text[:start], sentence, text[start + len(sentence) :]


def _is_no_word(code: str) -> bool:
    """A placeholder or a lone tag may stand for one, and move with the grammar."""
    return kind_of(code) != "lone" or code.startswith("<!") or tag_name(code).lower() in ("br", "hr")


def pairs_among(tags: list[tuple[Kind, str]]) -> dict[int, int]:
    """For kinds and names: where each opening tag is closed. Tags without a partner, or that cross, are left out."""
    pairs: dict[int, int] = {}
    unclosed: list[int] = []
    by_name: dict[str, list[int]] = {}
    for place, (kind, name) in enumerate(tags):
        if kind == "open":
            unclosed.append(place)
            by_name.setdefault(name, []).append(place)
        elif kind == "close" and by_name.get(name):
            opening = by_name[name][-1]
            pairs[opening] = place
            while unclosed and unclosed[-1] >= opening:
                by_name[tags[unclosed.pop()][1]].pop()
    return pairs
