"""TMX and XLIFF files, streamed one translation unit at a time. Entities are never expanded."""

from collections.abc import Iterator
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.localisation.markup import marked_texts
from llama_recipes_ext.data.formats.localisation.xliff import xliff_rows
from llama_recipes_ext.data.reading.rows import Row, Skip, Source, language_at, too_long, translated
from llama_recipes_ext.documents.formats.xliff.units import XLIFF
from llama_recipes_ext.documents.formats.xml_units import (
    XML_LANG,
    Element,
    Vocabulary,
    child,
    children,
    local_name,
    streamed_units,
)
from llama_recipes_ext.documents.lines import MAX_LINE, open_bytes
from llama_recipes_ext.documents.messages.alike import shortened_alike
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_language, language_name, without_region

_VOCABULARY = Vocabulary({"tmx": ("tu",), **XLIFF.units}, "neither TMX nor XLIFF")


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    chosen = _chosen_tags(settings)
    for unit in _units(source.path):
        place = f"{source.path}, line {unit.sourceline}"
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
        tag = variant.get(XML_LANG) or variant.get("lang", "")
        language = language_at(place, tag)
        if not chosen or chosen & set(map(_plain_tag, (tag, language, without_region(language)))):
            kept.append((language, tag, child(variant, "seg")))
    tags = {language: tag for language, tag, _ in kept}
    for language, tag, _ in kept if len(tags) > 1 else ():
        if _plain_tag(tag) != _plain_tag(tags[language]):
            raise XConstError(
                f"{place}: {tag} and {tags[language]} are both {language_name(language)}. "
                f"Name the languages to read with --data_columns, such as {','.join(tags.values())}."
            )
    texts = shortened_alike(marked_texts([segment for *_, segment in kept]))
    return translated(tuple(language for language, *_ in kept), texts)


def _units(path: Path) -> Iterator[Element]:
    with open_bytes(path) as stream:
        yield from streamed_units(stream, path, _VOCABULARY)
