"""gettext catalogues."""

import gettext
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polib

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.reading import rows
from llama_recipes_ext.data.reading.rows import Row, Skip, Source, UnknownLanguages
from llama_recipes_ext.documents.lines import MAX_LINE, open_bytes, read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_language

_CHARSET = re.compile(rb'^"Content-Type:[^\n]*charset=(?!CHARSET|utf-?8)([\w-]+)', re.MULTILINE | re.IGNORECASE)
# GNOME's messages and KDE's contexts, whose translation is a list of people.
_CREDITS = {"translator-credits", "translator_credits", "NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS"}
_CREDITS |= {"ROLES_OF_TRANSLATORS", "CREDIT_FOR_TRANSLATORS"}
_TIGHT_COMMENT = re.compile(r"^\s*#([.:,|~]?+\|?+)(?=\S)")  # gettext needs no space after these marks, but polib does
_SEVERAL = 3  # a count that takes the ordinary plural, also in languages with a dual


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    catalogue = _parse(source.path, settings.encoding)
    header = {key.lower(): value for key, value in catalogue.metadata.items()}
    languages = _languages(header, source, settings)
    singular, plural = _plural_forms(header.get("plural-forms", ""))
    for entry in catalogue:
        if entry.obsolete or entry.fuzzy:
            yield Skip("obsolete" if entry.obsolete else rows.NEEDS_REVIEW)
            continue
        if entry.msgid in _CREDITS or entry.msgctxt in _CREDITS:
            yield Skip("translators' credits")
            continue
        forms = [(entry.msgid, entry.msgstr)]
        if entry.msgid_plural:
            translations = entry.msgstr_plural
            several = min(plural, max(translations, default=0))
            forms = [(entry.msgid, translations.get(singular, "")), (entry.msgid_plural, translations.get(several, ""))]
        for texts in forms:
            if max(map(len, texts)) > MAX_LINE:
                raise rows.too_long(f"{source.path}, line {entry.linenum}")
            yield rows.translated(languages, texts) if texts[1].strip() else Skip(rows.UNTRANSLATED)


def _parse(path: Path, encoding: str) -> polib.POFile:
    with open_bytes(path) as stream:
        declared = _CHARSET.search(stream.read(1 << 14))
    # polib takes only a plain file, or a string that it would also split at U+2028.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".po") as plain:
        lines = read_lines(path, f"*={declared[1].decode()}" if declared else encoding)
        plain.writelines(_TIGHT_COMMENT.sub(r"#\1 ", line) + "\n" for line in lines)
        plain.flush()
        try:
            return polib.pofile(plain.name, encoding="utf-8")
        except OSError as error:
            raise XConstError(f"{path}: {str(error).replace(f'{plain.name} ', '')}") from None


def _languages(header: dict[str, str], source: Source, settings: ReadingSettings) -> tuple[str, str]:
    stated = header.get("language", "")
    src, tgt = find_language(header.get("x-source-language", "")), find_language(stated)
    if tgt == (src or "en") and rows.given_pair(source.languages, settings):
        tgt = None  # left over from the template
    src, tgt = rows.bilingual_languages(src, tgt, source.languages, settings)
    if tgt is None:
        problem = f"Its header's Language, {stated[:40]!r}, is not one" if stated else "Its header has no Language"
        raise UnknownLanguages(source.path, f"{problem}. Give --data_languages SOURCE,TARGET.")
    return src or "en", tgt  # gettext's convention is that messages are written in English


def _plural_forms(rule: str) -> tuple[int, int]:
    """Which msgstr[n] translates msgid, and which msgid_plural. In Arabic they are 1 and 3."""
    try:
        form = gettext.c2py(rule.partition("plural=")[2].partition(";")[0])
        return form(1), form(_SEVERAL)
    except (ValueError, ZeroDivisionError):
        return 0, 1
