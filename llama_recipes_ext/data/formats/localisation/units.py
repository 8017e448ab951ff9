"""TMX and XLIFF files, streamed one translation unit at a time. Entities are never expanded."""

from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.localisation.markup import Element, child, children, local_name, plain_texts
from llama_recipes_ext.data.formats.localisation.xliff import xliff_rows
from llama_recipes_ext.data.reading.rows import Row, Skip, Source, language_at, too_long, translated
from llama_recipes_ext.documents.lines import MAX_LINE, MAX_NESTING, open_bytes
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_language, language_name

_UNITS = {"tmx": ("tu",), "xliff": ("trans-unit", "unit")}
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    chosen = _chosen_tags(settings)
    for unit in _units(source.path):
        place = f"{source.path}, line {unit.sourceline}"
        if next(unit.iter(etree.Entity), None) is not None:
            raise _entities(place)
        is_tmx = local_name(unit) == "tu"
        for row in [_tmx_row(unit, chosen, place)] if is_tmx else xliff_rows(unit, source.languages, settings, place):
            if isinstance(row, Row) and any(len(text) > MAX_LINE for text in row.texts):
                raise too_long(place)
            yield row


def _chosen_tags(settings: ReadingSettings) -> set[str]:
    """--data_columns, unless it names the columns of some table rather than languages."""
    return set(map(_plain_tag, settings.data_columns)) if all(map(find_language, settings.data_columns)) else set()


def _plain_tag(tag: str) -> str:
    return tag.strip().lower().replace("_", "-")


def _tmx_row(unit: Element, chosen: set[str], place: str) -> Row | Skip:
    kept = []
    for variant in children(unit, "tuv"):
        tag = variant.get(_XML_LANG) or variant.get("lang", "")
        language = language_at(place, tag)
        if not chosen or chosen & {_plain_tag(tag), _plain_tag(language)}:
            kept.append((language, tag, child(variant, "seg")))
    tags = {language: tag for language, tag, _ in kept}
    for language, tag, _ in kept if len(tags) > 1 else ():
        if _plain_tag(tag) != _plain_tag(tags[language]):
            raise XConstError(
                f"{place}: {tag} and {tags[language]} are both {language_name(language)}. "
                f"Name the languages to read with --data_columns, such as {','.join(tags.values())}."
            )
    return translated(tuple(language for language, *_ in kept), plain_texts([segment for *_, segment in kept]))


def _units(path: Path) -> Iterator[Element]:
    """Each unit, still attached to its ancestors. Everything already read is freed."""
    depth, unit_depth, unit_names = 0, 0, None
    with open_bytes(path) as stream:
        events = etree.iterparse(stream, ("start", "end"), resolve_entities=False, load_dtd=False, no_network=True)
        try:
            for event, element in events:
                if event == "start":
                    depth += 1
                    unit_names = unit_names or _check_root(element, path)
                    if depth > MAX_NESTING:
                        place = f"{path}, line {element.sourceline}"
                        raise XConstError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels.")
                    if not unit_depth and local_name(element) in unit_names:
                        unit_depth = depth
                    continue
                if depth == unit_depth:
                    unit_depth = 0
                    yield element
                if not unit_depth and depth > 1:
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]
                depth -= 1
        except etree.XMLSyntaxError as error:
            raise XConstError(f"{path}: not valid XML: {error.msg}") from None


def _check_root(root: Element, path: Path) -> tuple[str, ...]:
    """The names that this kind of file gives its units."""
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise _entities(path)
    if local_name(root) not in _UNITS:
        raise XConstError(f"{path} is neither TMX nor XLIFF: its root element is <{local_name(root)}>.")
    return _UNITS[local_name(root)]


def _entities(place: object) -> XConstError:
    return XConstError(f"{place}: XML entities are never expanded. Export the file with the characters written out.")
