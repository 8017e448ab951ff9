"""TBX term bases, of version 2 (`<martif>`) and 3 (`<tbx>`)."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.reading.rows import Row, Skip, Source, language_at, too_long
from llama_recipes_ext.documents.formats.xml_units import XML_LANG, Element, Vocabulary, local_name, streamed_units
from llama_recipes_ext.documents.lines import MAX_LINE, open_bytes

_ENTRIES = ("termEntry", "conceptEntry")
_TBX = Vocabulary({"martif": _ENTRIES, "tbx": _ENTRIES}, "not TBX")
_LANGUAGES = ("{*}langSet", "{*}langSec")
_STATUS = re.compile(r"(?:administrative|usage|term ?)?status|normativeAuthorization", re.IGNORECASE)
_UNWANTED = re.compile(r"deprecated|superseded|obsolete|forbidden|rejected|not ?recommended", re.IGNORECASE)


class Concept(NamedTuple):
    terms: list[tuple[str, list[str]]]  # each language with its terms, the preferred one first
    is_translatable: bool = True


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    for concept in concepts(source.path):
        yield Row(tuple(language for language, _ in concept.terms), [terms[0] for _, terms in concept.terms])


def concepts(path: Path) -> Iterator[Concept]:
    """Without the terms that are deprecated."""
    with open_bytes(path) as stream:
        for entry in streamed_units(stream, path, _TBX):
            place = f"{path}, line {entry.sourceline}"
            sections = [] if _UNWANTED.search(_status(_own_notes(entry))) else entry.iterchildren(*_LANGUAGES)
            terms = [(each.get(XML_LANG) or each.get("lang", ""), _terms(each, place)) for each in sections]
            named = [(language_at(place, tag), own) for tag, own in terms if own]
            yield Concept(named, _is_translatable(entry))


def _terms(section: Element, place: str) -> list[str]:
    ranked = []
    for group in section.iterchildren("{*}tig", "{*}ntig", "{*}termSec"):
        text = next((_text(term) for term in group.iter("{*}term")), "")
        if len(text) > MAX_LINE:
            raise too_long(place)
        status = _status(group.iter())
        if text and not _UNWANTED.search(status):
            ranked.append(("preferred" not in status.lower(), text))
    return [text for _, text in sorted(ranked, key=lambda each: each[0])]


def _own_notes(entry: Element) -> Iterator[Element]:
    parts = (part for part in entry if f"{{*}}{local_name(part)}" not in _LANGUAGES)
    return (note for part in parts for note in part.iter())


def _category(note: Element) -> str:
    """TBX 3 may name it by the element, in place of `type`."""
    return local_name(note) and (note.get("type") or local_name(note))


def _status(notes: Iterator[Element]) -> str:
    return " ".join(_text(note) for note in notes if _STATUS.fullmatch(_category(note)))


def _is_translatable(entry: Element) -> bool:
    answers = (_text(note).lower() for note in entry.iter() if _category(note).lower() == "translatable")
    return not any(answer in ("no", "false") for answer in answers)


def _text(element: Element) -> str:
    return " ".join(element.xpath("string()").split())
