"""An XLIFF file as a document: its missing targets are filled, and marked as machine output."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from llama_recipes_ext.documents.document import Order, Original
from llama_recipes_ext.documents.formats.target_language import holds_other_language, is_language, is_other_language
from llama_recipes_ext.documents.formats.xliff.content import Content
from llama_recipes_ext.documents.formats.xliff.editing import Edit, XliffText, declarations, holding, with_attributes
from llama_recipes_ext.documents.formats.xliff.merging import merged
from llama_recipes_ext.documents.formats.xliff.units import (
    MACHINE_SEGMENT,
    MACHINE_TARGET,
    Part,
    is_blank,
    is_translatable,
    parts_of,
    segment_marks,
)
from llama_recipes_ext.documents.formats.xml_units import (
    XML_LANG,
    XML_SPACE,
    Element,
    child,
    children,
    inherited,
    local_name,
)

Filled = list[tuple[Part, str]]  # each with its target's XML


class Filling:
    def __init__(self, original: Original, order: Order) -> None:
        self._order = order
        self._file = self._opened(original)
        if order.earlier and order.earlier.data.strip() and order.earlier.data != original.data:
            self._file = XliffText(replace(original, data=merged(self._file, self._opened(order.earlier))))
        self._gaps = {unit: list(self._gaps_of(unit)) for unit in self._file.units if is_translatable(unit)}
        self.segments = [segment for gaps in self._gaps.values() for _, content in gaps for segment in content.segments]

    def write(self, translations: Sequence[str | None]) -> bytes:
        remaining = iter(translations)
        edits = list(self._language_edits())
        for unit, gaps in self._gaps.items():
            filled = [(part, xml) for part, content in gaps if (xml := content.xml(remaining))]
            if filled:
                edits += self._version_2(filled) if local_name(unit) == "unit" else self._version_1(unit, filled)
        return self._file.encoded(edits)

    def _opened(self, original: Original) -> XliffText:
        """Another language's file serves as a template, without its targets, if those only repeat the sources."""
        file = XliffText(original)
        copies = []
        for unit in filter(is_translatable, file.units):
            for part in (part for part in parts_of(unit) if not is_blank(part.target)):
                stated = inherited(unit, "target-language", "trgLang") or part.attributes.get(XML_LANG, "")
                if is_other_language(stated, self._order.tgt):
                    if not part.is_copy:
                        raise holds_other_language(original.path, stated, self._order.tgt)
                    copies.append(file.replacing(part.target, ""))
        return XliffText(replace(original, data=file.encoded(copies))) if copies else file

    def _gaps_of(self, unit: Element) -> Iterator[tuple[Part, Content]]:
        for part in parts_of(unit):
            if not part.is_translated and not is_blank(part.source):
                yield part, Content(self._file, unit, part.source, self._order)

    def _language_edits(self) -> Iterator[Edit]:
        root = self._file.root
        is_version_2 = root.get("version", "").startswith("2") or "srcLang" in root.attrib
        attribute = "trgLang" if is_version_2 else "target-language"
        for element in [root] if is_version_2 else children(root, "file"):
            if not is_language(element.get(attribute, ""), self._order.tgt):
                yield self._file.setting(element, {attribute: self._order.tgt})

    def _version_2(self, filled: Filled) -> Iterator[Edit]:
        for part, xml in filled:
            yield self._file.setting(part.stated_on, MACHINE_SEGMENT)
            yield self._target(part.target, part.source, xml, {})

    def _version_1(self, unit: Element, filled: Filled) -> Iterator[Edit]:
        if unit.get("approved") == "yes":
            yield self._file.setting(unit, {"approved": "no"})
        part, xml = filled[0]
        segmented = child(unit, "seg-source")
        if local_name(part.source) == "mrk":
            xml = self._with_segments(segmented, part.stated_on, filled)
        yield self._target(part.stated_on, part.source if segmented is None else segmented, xml, MACHINE_TARGET)

    def _with_segments(self, segmented: Element, target: Element | None, filled: Filled) -> str:
        """The content of a target that has the marks of its `<seg-source>`."""
        file, texts = self._file, {part.mark: xml for part, xml in filled}
        sources, targets = segment_marks(segmented), segment_marks(target)
        new = {mark: holding(file.start_tag(source), texts.get(mark, "")) for mark, source in sources.items()}
        if not targets:
            return file.content(segmented, [file.replacing(sources[mark], xml) for mark, xml in new.items()])
        edits = [file.replacing(targets[mark], new[mark]) for mark in texts if mark in targets]
        return " ".join([file.content(target, edits), *(new[mark] for mark in texts if mark not in targets)])

    def _target(self, target: Element | None, source: Element, xml: str, state: dict[str, str]) -> Edit:
        attributes = state | declarations(source, source.getparent())
        if target is None:
            if space := source.get(XML_SPACE):
                attributes["xml:space"] = space
            tag = f"<{source.prefix}:target>" if source.prefix else "<target>"
            return self._file.following(source, holding(with_attributes(tag, attributes), xml))
        if is_other_language(target.get(XML_LANG, ""), self._order.tgt):
            attributes |= {"xml:lang": self._order.tgt}
        return self._file.replacing(target, holding(with_attributes(self._file.start_tag(target), attributes), xml))
