"""Changing stretches of a text, while the rest stays as it is."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from llama_recipes_ext.documents.document import Original, Segment
from llama_recipes_ext.documents.lines import MAX_LINE
from llama_recipes_ext.errors import XConstError

_LINE_END = re.compile(r"\r\n?|\n")
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Span(NamedTuple):
    start: int
    end: int


Part = str | Span  # new text, or a stretch of the old
Replacements = dict[Span, Sequence[Part]]


@dataclass(frozen=True)
class Slot:
    """A text to translate, and what takes its span's place afterwards."""

    span: Span
    text: str
    fill: Callable[[str], Sequence[Part]]


class Edits:
    """Their spans are not empty, and do not overlap."""

    def __init__(self, replacements: Mapping[Span, Sequence[Part]]) -> None:
        self._replacements = replacements
        self._spans = sorted(replacements)

    def applied(self, parts: Iterable[Part]) -> Iterator[Part]:
        for part in parts:
            if isinstance(part, str):
                yield part
                continue
            position = part.start
            for span in self._spans[bisect_left(self._spans, (part.start,)) : bisect_left(self._spans, (part.end,))]:
                yield Span(position, span.start)
                yield from self._replacements[span]
                position = span.end
            yield Span(position, part.end)


def filled(slots: Sequence[Slot], translations: Iterator[str | None]) -> Replacements:
    """Takes one translation for each slot."""
    given = [(slot, next(translations)) for slot in slots]
    return {slot.span: slot.fill(translation) for slot, translation in given if translation is not None}


def spelled(parts: Iterable[Part], text: str) -> str:
    return "".join(part if isinstance(part, str) else text[part.start : part.end] for part in parts)


def without_controls(text: str) -> str:
    return _UNWRITABLE.sub(" ", text)


class File:
    """A file's text and lines."""

    def __init__(self, original: Original) -> None:
        self._original = original
        self.text = original.text()
        self.whole = Span(0, len(self.text))
        self.line_starts = [0, *(end.end() for end in _LINE_END.finditer(self.text))]
        self.mark = next((mark for mark in _BYTE_ORDER_MARKS if original.data.startswith(mark)), b"")

    def line(self, index: int) -> Span:
        """Without its end."""
        start = self.line_starts[index]
        if index + 1 == len(self.line_starts):
            return Span(start, len(self.text))
        end = self.line_starts[index + 1]
        return Span(start, end - (2 if self.text.endswith("\r\n", start, end) else 1))

    def place(self, position: int) -> str:
        return f"line {bisect_right(self.line_starts, position)}"

    def error(self, position: int, cause: str) -> XConstError:
        return XConstError(f"{self._original.path}, {self.place(position)}: {cause}")

    def check_length(self, text: str, position: int) -> None:
        if len(text) > MAX_LINE:
            raise self.error(position, f"this paragraph is longer than the limit of {MAX_LINE:,} characters.")

    def segment(self, text: str, position: int, can_hold: Callable[[str], bool] | None = None) -> Segment:
        self.check_length(text, position)
        return Segment(text, self.place(position), can_hold)

    def encoded(self, text: str) -> bytes:
        """UTF-8, which holds any translation, unless a byte order mark says UTF-16."""
        if text == self.text:
            return self._original.data
        return self.mark + text.encode(_BYTE_ORDER_MARKS.get(self.mark, "utf-8"))
