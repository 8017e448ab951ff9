"""A source as a message, and its translation as the XML of a target."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import cycle

from llama_recipes_ext.documents.document import Order
from llama_recipes_ext.documents.formats.xliff.editing import XliffText
from llama_recipes_ext.documents.formats.xliff.inline import code_of, pieces_of
from llama_recipes_ext.documents.formats.xliff.statements import phrase_codes
from llama_recipes_ext.documents.formats.xliff.units import DIALECT, is_key
from llama_recipes_ext.documents.formats.xml_units import XML_SPACE, Element, inherited
from llama_recipes_ext.documents.lines import MAX_LINE
from llama_recipes_ext.documents.marking import Inline, Marked, Piece
from llama_recipes_ext.documents.messages.message import Message, Translations
from llama_recipes_ext.errors import XConstError

_WRAPPING = re.compile(r"(?<=\S) *+\n[ \t]++(?=\S)")


class Content:
    def __init__(self, file: XliffText, unit: Element, source: Element, order: Order) -> None:
        self._file = file
        self._pieces: list[Piece] = []
        self._marked = Marked(source.text or "", {})
        codes = phrase_codes(unit)
        if len(source) or codes is not None:
            self._pieces = pieces_of([source], codes)[0]
            self._marked = Marked.of(self._pieces)
        text = self._marked.text
        if len(text) > MAX_LINE:
            raise XConstError(
                f"{file.path}, line {source.sourceline}: longer than the limit of {MAX_LINE:,} characters."
            )
        if inherited(source, XML_SPACE) != "preserve":
            text = _WRAPPING.sub(" ", text)
        dialect = replace(DIALECT, kept=(r"\|",)) if "|" in text else DIALECT
        place = f"unit {unit.get('id')}" if unit.get("id") else f"line {unit.sourceline}"
        self._message = Message(text, dialect, place, order)
        if is_key(text, unit):
            self._message.refuse()
        self.segments = self._message.segments

    def xml(self, translations: Translations) -> str | None:
        spellings: dict[Inline, list[str]] = defaultdict(list)
        for piece in self._pieces:
            if isinstance(piece, Inline):
                spellings[piece].append(self._spelling(piece))
        # Equal codes, such as two %s, keep their order. A plural form that is added uses them again.
        next_spellings = {inline: cycle(each) for inline, each in spellings.items()}

        def render(text: str) -> str:
            pieces = self._marked.pieces(text)
            return "".join(
                self._file.escaped(each) if isinstance(each, str) else next(next_spellings[each]) for each in pieces
            )

        return self._message.written(translations, render)

    def _spelling(self, inline: Inline) -> str:
        code = code_of(inline)
        if not code.encloses:
            return self._whole(code.node)
        return self._file.start_tag(code.node) if inline.kind == "open" else self._file.end_tag(code.node)

    def _whole(self, node: Element | str) -> str:
        if isinstance(node, list):
            return "".join(map(self._whole, node))
        return self._file.escaped(node) if isinstance(node, str) else self._file.whole(node)
