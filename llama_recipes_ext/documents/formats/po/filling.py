"""A catalogue as a document: its empty translations are filled, and flagged fuzzy."""

from collections.abc import Sequence

from llama_recipes_ext.documents.document import Order, Original
from llama_recipes_ext.documents.formats.po.directives import dialect_of
from llama_recipes_ext.documents.formats.po.entries import Entry
from llama_recipes_ext.documents.formats.po.header import clear_other_language, set_header
from llama_recipes_ext.documents.formats.po.merging import merge
from llama_recipes_ext.documents.formats.po.parsing import read_catalogue
from llama_recipes_ext.documents.messages.message import Message


class Filling:
    def __init__(self, original: Original, order: Order) -> None:
        self._catalogue = read_catalogue(original)
        clear_other_language(self._catalogue, original.path, order.tgt)
        if order.earlier and order.earlier.data != original.data:
            earlier = read_catalogue(order.earlier)
            clear_other_language(earlier, order.earlier.path, order.tgt)
            merge(self._catalogue, earlier)
        self._rule = set_header(self._catalogue, order.tgt)
        wanted = (entry for entry in self._catalogue.messages() if not (entry.is_obsolete or entry.is_credits))
        self._gaps = [(entry, messages) for entry in wanted if (messages := self._messages(entry, order))]
        self.segments = [segment for _, each in self._gaps for message in each.values() for segment in message.segments]

    def write(self, translations: Sequence[str | None]) -> bytes:
        remaining = iter(translations)
        for entry, messages in self._gaps:
            self._fill(entry, {source: message.written(remaining) for source, message in messages.items()})
        return self._catalogue.text().encode()

    def _messages(self, entry: Entry, order: Order) -> dict[str, Message]:
        """By source text, since several forms may come from one."""
        sources = [source for keyword, source in self._rule.sources(entry).items() if not entry.text(keyword)]
        dialect = dialect_of(tuple(entry.flags))
        return {source: Message(source, dialect, f"line {entry.line}", order) for source in sources if source}

    def _fill(self, entry: Entry, written: dict[str, str | None]) -> None:
        """All of its empty forms or none, because gettext would show an empty form as an empty text."""
        is_complete = None not in written.values()
        fields = {}
        for keyword, source in self._rule.sources(entry).items():
            text = written.get(source) if is_complete and not entry.text(keyword) else None
            is_kept = keyword in entry.fields and not text
            fields[keyword] = entry.fields[keyword] if is_kept else self._catalogue.new_field(keyword, text or "")
        entry.set_translations(fields | {key: each for key, each in entry.translations.items() if each.text})
        if is_complete:
            entry.set_fuzzy(True, self._catalogue.newline)
