"""Plain text: each line is a segment."""

from collections.abc import Sequence

from llama_recipes_ext.documents import layout
from llama_recipes_ext.documents.document import Order, Original, Segment


class PlainText:
    def __init__(self, text: str) -> None:
        self._text, self._lines = text, list(layout.lines(text))
        self.segments = [Segment(line.text, f"line {line.number}") for line in self._lines]

    def write(self, translations: Sequence[str | None]) -> bytes:
        replaced = [(line, new) for line, new in zip(self._lines, translations, strict=True) if new is not None]
        return layout.reassemble(self._text, replaced).encode()


def read(original: Original, order: Order) -> PlainText:
    return PlainText(original.text())
