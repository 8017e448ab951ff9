"""A glossary's terms for one direction, from TBX, from any corpus, or from a list of what is not to be translated."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.localisation.tbx import Concept, concepts
from llama_recipes_ext.data.formats.tables.delimited import numbered_cells
from llama_recipes_ext.data.reading.corpus import read_source
from llama_recipes_ext.data.reading.discovery import find_sources, local_files
from llama_recipes_ext.data.reading.grouping import suffix_of, with_siblings
from llama_recipes_ext.data.reading.rows import Row, Source, UnknownLanguages
from llama_recipes_ext.documents.formats.target_language import is_language
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.documents.terms import Term
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, find_language

_HEADING = re.compile(r"terms?|source|dnt|do[ -]not[ -]translate", re.IGNORECASE)


def read_glossary(path: Path, direction: Direction, encoding: str = "utf-8-sig") -> list[Term]:
    """Each source term once, with all its targets. Columns that name no languages are source and target."""
    path = path.expanduser()
    if not path.exists():
        raise XConstError(f"There is no file {path}.")
    files = local_files(str(path)) if path.is_dir() else [path]
    lists = {file: terms for file in files if (terms := _plain_list(file, direction, encoding)) is not None}
    others = [str(file) for file in files if file not in lists]
    found = list(_concepts(others, direction, ReadingSettings(encoding=encoding))) if others else []
    pairs = [pair for concept in found for pair in _pairs(concept, direction)]
    pairs += [(term, term) for terms in lists.values() for term in terms]
    if not pairs and (languages := sorted({language for concept in found for language, _ in concept.terms})):
        raise XConstError(f"{path} has no terms for {direction}. Its languages are {', '.join(languages[:30])}.")
    targets: dict[str, dict[str, None]] = {}
    for source, target in pairs:
        targets.setdefault(source, {})[target] = None
    return [Term(source, tuple(own)) for source, own in targets.items()]


def _plain_list(path: Path, direction: Direction, encoding: str) -> list[str] | None:
    """None unless the file has one term a line."""
    if suffix_of(path) not in ("txt", "csv", "tsv", "lst", "") or len(with_siblings(path)) > 1:
        return None
    if suffix_of(path) == "csv":
        rows = [
            cells for _, cells in numbered_cells(path, True, ReadingSettings(encoding=encoding), lambda rows: False)
        ]
    else:
        rows = [line.split("\t") for line in read_lines(path, encoding)]
    filled = [cells for row in rows if (cells := [cell.strip() for cell in row if cell.strip()])]
    if any(len(cells) > 1 for cells in filled):
        return None
    terms = [cells[0] for cells in filled]
    if len(terms) > 1 and any(all(separator in term for term in terms) for separator in ",;="):
        raise XConstError(f"{path} seems to hold pairs of terms. Separate them by tabs, or save it as CSV.")
    has_heading = terms and (_HEADING.fullmatch(terms[0]) or is_language(terms[0], direction.src))
    return terms[1:] if has_heading else terms


def _concepts(files: list[str], direction: Direction, settings: ReadingSettings) -> Iterator[Concept]:
    for source in find_sources(files, settings):
        try:
            yield from list(_concepts_in(source, settings))
        except UnknownLanguages:
            # Only now, because the flag would also reorder the languages in a file's name.
            yield from _concepts_in(source, replace(settings, data_languages=(direction.src, direction.tgt)))


def _concepts_in(source: Source, settings: ReadingSettings) -> Iterator[Concept]:
    if source.format == "tbx":
        yield from concepts(source.path)
        return
    for row in read_source(source, settings):
        if isinstance(row, Row):
            yield Concept([(language, [text]) for language, text in zip(row.languages, row.texts, strict=True) if text])


def _pairs(concept: Concept, direction: Direction) -> list[tuple[str, str]]:
    """A source term of any region counts. Of the targets, another region's do not."""
    source_language = find_language(direction.src)
    sources = [term for language, own in concept.terms if find_language(language) == source_language for term in own]
    if not concept.is_translatable:
        return [(source, source) for source in sources]
    exact = [own for language, own in concept.terms if language == direction.tgt]
    near = [own for language, own in concept.terms if is_language(language, direction.tgt)]
    return [(source, target) for source in sources for own in exact or near for target in own]
