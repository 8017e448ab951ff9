"""The distinct sentences of each language in a corpus, parallel or not, kept on disk in the order read."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.data.reading.corpus import Corpus, named_regions, read_sources
from llama_recipes_ext.data.reading.discovery import find_sources
from llama_recipes_ext.data.reading.grouping import group_unaligned
from llama_recipes_ext.data.reading.rows import Row, Source
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import has_region
from llama_recipes_ext.languages.regions import Naming

_SCHEMA = """
    PRAGMA journal_mode = OFF; PRAGMA cache_size = -128000;
    CREATE TABLE sentences (language, text, number, UNIQUE (language, text), UNIQUE (language, number));
"""


class SourceText(Corpus):
    """Under the teacher's codes: a student learns no regions that its teacher does not know."""

    def __init__(self, settings: CorpusSettings, teacher: ModelSource) -> None:
        super().__init__(settings, naming=Naming(teacher.languages, only_known=True))
        self.teacher = teacher
        self.directions = frozenset(map(teacher.direction, self.directions))

    @cached_property
    def sources(self) -> list[Source]:
        return find_sources(self.settings.data_path, self.settings, group=group_unaligned)

    def fingerprint(self) -> str:
        if not any(map(has_region, self.teacher.languages)):
            return super().fingerprint()
        return files.digest([super().fingerprint(), list(map(named_regions, self.sources))])

    def sentences(self) -> Iterator[tuple[str, str]]:
        """Each with its language."""
        for _, row in read_sources(self.sources, self.settings, self.regions):
            if isinstance(row, Row):
                sides = zip(row.languages, row.texts, strict=True)
                yield from ((self.teacher.language(code), text) for code, text in sides if text)


class SentenceStore:
    def __init__(self, path: Path) -> None:
        self.path = path

    def fill(self, text: SourceText, most: int | None) -> dict[str, int]:
        """Store at most so many sentences of each language, and count them."""
        sizes: Counter[str] = Counter()
        try:
            with files.atomic(self.path) as partial, closing(sqlite3.connect(partial)) as database, database:
                database.executescript(_SCHEMA)
                for language, sentence in text.sentences():
                    if sizes[language] != most:
                        row = [language, sentence, sizes[language]]
                        added = database.execute("INSERT OR IGNORE INTO sentences VALUES (?, ?, ?)", row)
                        sizes[language] += added.rowcount
        except sqlite3.OperationalError as error:
            raise XConstError(f"{self.path}: {error}.") from None
        return dict(sorted(sizes.items()))

    def read(self, language: str, start: int, stop: int) -> list[str]:
        query = "SELECT text FROM sentences WHERE language = ? AND number >= ? AND number < ? ORDER BY number"
        try:
            with closing(sqlite3.connect(self.path)) as database:
                return [text for (text,) in database.execute(query, [language, start, stop])]
        except sqlite3.DatabaseError as error:
            raise XConstError(f"{self.path} is damaged ({error}). Remove it, and repeat the command.") from None
