"""CommonMark with GitHub's extensions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from llama_recipes_ext.documents.document import Order, Original, Segment
from llama_recipes_ext.documents.formats.html.elements import Elements
from llama_recipes_ext.documents.formats.html.slots import attribute_slots, text_slots
from llama_recipes_ext.documents.formats.html.tags import Tag, tags_and_text
from llama_recipes_ext.documents.formats.markdown.blocks import Block, blocks_and_references, is_a_paragraph
from llama_recipes_ext.documents.formats.markdown.escaping import without_bars, written, written_aside
from llama_recipes_ext.documents.formats.markdown.markup import asides_of, items_of
from llama_recipes_ext.documents.formats.markdown.spelling import explicit_labels, with_markup_intact
from llama_recipes_ext.documents.formats.markdown.syntax import Markup, markup_of
from llama_recipes_ext.documents.formats.prose.passages import passages
from llama_recipes_ext.documents.formats.prose.runs import has_words
from llama_recipes_ext.documents.formats.prose.splicing import Edits, File, Part, Slot, filled, spelled

_PARAGRAPH_START = Tag(0, 0, "p", is_closing=False, closes_itself=False, attributes={})
_PARAGRAPH_END = _PARAGRAPH_START._replace(is_closing=True)


@dataclass(frozen=True, slots=True)
class _Contents:
    block: Block
    texts: list[Slot]
    inner: list[Slot]  # within tags, links and images
    markup: Sequence[Markup] = ()
    words: Sequence[int] = ()  # where its texts begin


class Markdown:
    def __init__(self, original: Original, order: Order) -> None:
        self._file = File(original)
        blocks, self._references = blocks_and_references(self._file)
        self._elements = Elements(order.src)
        found = (self._of_html(block) if block.is_html else self._of_prose(block) for block in blocks)
        self._contents = [contents for contents in found if contents.texts or contents.inner]
        self.segments = [segment for contents in self._contents for segment in self._segments(contents)]

    def write(self, translations: Sequence[str | None]) -> bytes:
        given = iter(translations)
        edits = {}
        for contents in self._contents:
            block = contents.block
            parts = self._translated(contents, given)
            edits[block.in_file(block.whole)] = [
                each if isinstance(each, str) else block.in_file(each) for each in parts
            ]
        return self._file.encoded(spelled(Edits(edits).applied([self._file.whole]), self._file.text))

    def _of_html(self, block: Block) -> _Contents:
        tokens, tags = self._elements.read(tags_and_text(block.text, *block.whole))
        # Its first tag makes it HTML, and must stay where it is.
        first = next((place for place, token in enumerate(tokens) if token.kind != "space"), 0)
        tokens[first] = tokens[first]._replace(kind="boundary")
        return _Contents(block, text_slots(tokens), attribute_slots(block.text, tags))

    def _of_prose(self, block: Block) -> _Contents:
        text = block.text
        self._file.check_length(text, block.in_file(block.whole).start)
        markup = markup_of(text, self._references)
        asides = list(asides_of(text, markup)) if self._elements.is_translating else []
        tokens, tags = self._elements.read([_PARAGRAPH_START, *items_of(text, markup, block.whole), _PARAGRAPH_END])
        texts = [each.slot(partial(written, each, text, block.begins_line)) for each in passages(tokens)]
        inner = [each.slot(partial(written_aside, each)) for aside in asides for each in passages(aside)]
        inner += [replace(slot, fill=partial(without_bars, slot)) for slot in attribute_slots(text, tags)]
        words = sorted(token.start for some in [tokens, *asides] for token in some if has_words(token))
        return _Contents(block, texts, inner, markup, words)

    def _segments(self, contents: _Contents) -> Iterator[Segment]:
        block = contents.block
        for slot in [*contents.texts, *contents.inner]:
            yield self._file.segment(slot.text, block.in_file(slot.span).start, partial(_keeps_its_block, block, slot))

    def _translated(self, contents: _Contents, given: Iterator[str | None]) -> list[Part]:
        block = contents.block
        texts = filled(contents.texts, given)
        inner = filled(contents.inner, given)
        parts = list(Edits(texts).applied([block.whole]))
        if block.is_html or not (texts or inner):
            return list(Edits(inner).applied(parts))
        inner |= explicit_labels(block.text, contents.markup, contents.words)
        return with_markup_intact(block.text, contents.markup, parts, inner, self._references)


def _keeps_its_block(block: Block, slot: Slot, translation: str) -> bool:
    """A comment that comes first, say, would make HTML of the whole paragraph."""
    new = spelled(slot.fill(translation), block.text)
    return bool(new.strip()) and (block.is_html or not new.startswith("<") or is_a_paragraph(new))


def read(original: Original, order: Order) -> Markdown:
    return Markdown(original, order)
