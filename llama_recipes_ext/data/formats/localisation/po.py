"""gettext catalogues."""

from collections.abc import Iterator
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.localisation.markup import message_rows
from llama_recipes_ext.data.reading import rows
from llama_recipes_ext.data.reading.rows import Row, Skip, Source, UnknownLanguages
from llama_recipes_ext.documents.formats.po.directives import dialect_of
from llama_recipes_ext.documents.formats.po.entries import Catalogue, Entry
from llama_recipes_ext.documents.formats.po.parsing import HEADER_BYTES, encoding_flag, parse
from llama_recipes_ext.documents.formats.po.plurals import PluralRule
from llama_recipes_ext.documents.lines import open_bytes, read_lines
from llama_recipes_ext.languages.codes import find_regional


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    catalogue = _parse(source.path, settings.encoding)
    languages = _languages(catalogue.header, source, settings)
    rule = PluralRule.parse(catalogue.header.get("plural-forms", "")) or PluralRule.of("en")
    for entry in catalogue.messages():
        if entry.is_obsolete or "fuzzy" in entry.flags:
            yield Skip("obsolete" if entry.is_obsolete else rows.NEEDS_REVIEW)
        elif entry.is_credits:
            yield Skip("translators' credits")
        else:
            for texts in _forms(entry, rule):
                yield from message_rows(languages, texts, dialect_of(tuple(entry.flags)))


def _parse(path: Path, encoding: str) -> Catalogue:
    with open_bytes(path) as stream:
        start = stream.read(HEADER_BYTES)
    return parse(read_lines(path, encoding_flag(start, encoding)), path)


def _forms(entry: Entry, rule: PluralRule) -> list[tuple[str, str]]:
    if not entry.is_plural:
        return [(entry.text("msgid"), entry.text("msgstr"))]
    several = min(rule.plural, len(entry.translations) - 1)
    return [
        (entry.text("msgid"), entry.text(f"msgstr[{rule.singular}]")),
        (entry.text("msgid_plural"), entry.text(f"msgstr[{several}]")),
    ]


def _languages(header: dict[str, str], source: Source, settings: ReadingSettings) -> tuple[str, str]:
    stated = header.get("language", "")
    src, tgt = find_regional(header.get("x-source-language", "")), find_regional(stated)
    if tgt == (src or "en") and rows.given_pair(source.languages, settings):
        tgt = None  # left over from the template
    src, tgt = rows.bilingual_languages(src, tgt, source.languages, settings)
    if tgt is None:
        problem = f"Its header's Language, {stated[:40]!r}, is not one" if stated else "Its header has no Language"
        raise UnknownLanguages(source.path, f"{problem}. Give --data_languages SOURCE,TARGET.")
    return src or "en", tgt  # gettext's convention is that messages are written in English
