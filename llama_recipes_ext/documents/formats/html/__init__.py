"""HTML pages and fragments."""

from collections.abc import Sequence

from llama_recipes_ext.documents.document import Order, Original
from llama_recipes_ext.documents.formats.html.declarations import charset_edits, language_edits
from llama_recipes_ext.documents.formats.html.elements import Elements
from llama_recipes_ext.documents.formats.html.slots import attribute_slots, text_slots
from llama_recipes_ext.documents.formats.html.tags import tags_and_text
from llama_recipes_ext.documents.formats.prose.splicing import Edits, File, filled, spelled


class Page:
    def __init__(self, original: Original, order: Order) -> None:
        self._file = file = File(original)
        tokens, tags = Elements(order.src).read(tags_and_text(file.text, *file.whole))
        self._tags = [tag for tag in tags if tag.name in ("html", "head")]
        self._languages = language_edits(tags, order)
        self._texts = text_slots(tokens)
        self._attributes = attribute_slots(file.text, tags)
        self.segments = [file.segment(slot.text, slot.span.start) for slot in [*self._texts, *self._attributes]]

    def write(self, translations: Sequence[str | None]) -> bytes:
        given = iter(translations)
        texts = Edits(filled(self._texts, given))
        has_new_letters = not all(translation.isascii() for translation in translations if translation)
        charset = charset_edits(self._file, self._tags, has_new_letters)
        within_tags = Edits(filled(self._attributes, given) | self._languages | charset)
        parts = within_tags.applied(texts.applied([self._file.whole]))
        return self._file.encoded(spelled(parts, self._file.text))


def read(original: Original, order: Order) -> Page:
    return Page(original, order)
