"""Cutting a text into lines, and putting their translations back in the same places."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_BREAKS = r"\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
_BREAK = re.compile(rf"\r\n|[{_BREAKS}]")
_LINE = re.compile(rf"\S(?:[^{_BREAKS}]*\S)?")


class Line(NamedTuple):
    text: str
    start: int
    number: int  # from 1


def lines(text: str) -> Iterator[Line]:
    """Each line without the space around it."""
    number, position = 1, 0
    for line in _LINE.finditer(text):
        number += len(_BREAK.findall(text, position, line.start()))
        position = line.end()
        yield Line(line[0], line.start(), number)


def reassemble(text: str, replaced: Sequence[tuple[Line, str]]) -> str:
    """`text` with those lines replaced by their translations."""
    parts, position = [], 0
    for line, translation in replaced:
        parts += [text[position : line.start], translation]
        position = line.start + len(line.text)
    return "".join([*parts, text[position:]])


def without_breaks(text: str) -> str:
    return _BREAK.sub(" ", text)
