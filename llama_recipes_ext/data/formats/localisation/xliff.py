"""What an XLIFF 1.2 or 2 unit gives: its finished segments."""

from collections.abc import Iterator

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.localisation import states
from llama_recipes_ext.data.formats.localisation.markup import marked_texts, message_rows
from llama_recipes_ext.data.reading import rows
from llama_recipes_ext.data.reading.rows import Row, Skip, UnknownLanguages
from llama_recipes_ext.documents.formats.xliff.statements import phrase_codes
from llama_recipes_ext.documents.formats.xliff.units import DIALECT, is_key, is_translatable, parts_of
from llama_recipes_ext.documents.formats.xml_units import Element, inherited


def xliff_rows(unit: Element, named: tuple[str, ...], settings: ReadingSettings, place: str) -> Iterator[Row | Skip]:
    if not is_translatable(unit):
        yield Skip("marked not to translate")
        return
    for part in parts_of(unit):
        texts = marked_texts([part.source, part.target], phrase_codes(unit))
        unfit = states.why_unfit(unit, part)
        if unfit or not texts[1].strip():
            yield Skip(unfit or rows.UNTRANSLATED)
        elif is_key(texts[0], unit):
            yield Skip("the source is a key")
        else:
            yield from message_rows(_languages(unit, named, settings, place), texts, DIALECT)


def _languages(unit: Element, named: tuple[str, ...], settings: ReadingSettings, place: str) -> tuple[str, str]:
    stated = inherited(unit, "source-language", "srcLang"), inherited(unit, "target-language", "trgLang")
    src, tgt = (rows.language_at(place, tag) if tag else None for tag in stated)
    if not (src and tgt):
        src, tgt = rows.bilingual_languages(src, tgt, named, settings)
    if not (src and tgt):
        raise UnknownLanguages(place, "Give --data_languages SOURCE,TARGET.")
    return src, tgt
