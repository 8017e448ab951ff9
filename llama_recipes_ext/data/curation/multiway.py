"""Joining corpora on the language that they share. SQLite sorts on disk, so memory does not grow with the corpus."""

import hashlib
import sqlite3
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, groupby
from math import lcm
from operator import itemgetter

from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.languages.codes import Direction, same_language
from llama_recipes_ext.languages.regions import directions_meant, meant

JOINED, CAPPED = "joined", "capped"
_SCHEMA = "CREATE TABLE sides (sentence, language, rank, text); CREATE TABLE pairs (src, tgt, source, target);"
# Sorting puts equal rows side by side. DISTINCT would look each one up at a random place on the disk.
_SIDES = "SELECT * FROM sides ORDER BY sentence, language, rank"
_PAIRS = "SELECT * FROM pairs ORDER BY src, tgt, source, target"

Side = tuple[bytes, str, bytes, str]
JoinedRow = tuple[str, str, str, str]  # two languages in alphabetical order, and their texts


class Join:
    """Its result depends on the texts alone, and not on their order in the files."""

    def __init__(self, pivot: str, cap: int, directions: Iterable[Direction]) -> None:
        self.pivot, self.cap = pivot, cap
        self.directions = frozenset(directions)  # as typed, and once the corpus is read, under its codes
        self.wanted: set[tuple[str, ...]] = set()
        self.counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.rows_without_pivot = 0

    def rows(self, corpus: Corpus, database: sqlite3.Connection) -> Iterator[JoinedRow]:
        """Distinct rows, one language pair after another."""
        database.executescript(_SCHEMA)
        database.executemany("INSERT INTO sides VALUES (?, ?, ?, ?)", self._sides(corpus))
        self.directions = frozenset(directions_meant(self.directions, corpus.regions.languages))
        self.wanted = {tuple(sorted((direction.src, direction.tgt))) for direction in self.directions}
        sentences = groupby(_distinct(database.execute(_SIDES)), itemgetter(0))
        pairs = (pair for _, sides in sentences for pair in self._pairs(sides))
        database.executemany("INSERT INTO pairs VALUES (?, ?, ?, ?)", pairs)
        return _distinct(database.execute(_PAIRS))

    def _sides(self, corpus: Corpus) -> Iterator[Side]:
        for row, _ in corpus.rows():
            texts = {language: text for language, text in zip(row.languages, row.texts, strict=True) if text}
            pivots = [texts.pop(code) for code in meant(self.pivot, texts)]
            self.rows_without_pivot += not pivots
            for pivot in pivots:
                sentence = _hash(unicodedata.normalize("NFC", " ".join(pivot.split())))
                for language, text in texts.items():
                    yield sentence, language, _hash(text), text

    def _pairs(self, sides: Iterable[Side]) -> Iterator[JoinedRow]:
        sizes: dict[str, int] = {}
        texts: dict[str, list[str]] = {}
        for _, language, _, text in sides:
            sizes[language] = sizes.get(language, 0) + 1
            if sizes[language] <= self.cap:
                texts.setdefault(language, []).append(text)
        for src, tgt in combinations(texts, 2):
            if (src, tgt) in self.wanted if self.wanted else not same_language(src, tgt):
                joined = sizes[src] * sizes[tgt]
                self.counts[src, tgt][JOINED] += joined
                self.counts[src, tgt][CAPPED] += max(joined - self.cap, 0)
                yield from ((src, tgt, *pair) for pair in _most_varied(texts[src], texts[tgt], self.cap))


def _most_varied(sources: list[str], targets: list[str], cap: int) -> Iterator[tuple[str, str]]:
    """Combinations along the diagonals, so that every text is used once before any is used again."""
    diagonal = lcm(len(sources), len(targets))
    for number in range(min(cap, len(sources) * len(targets))):
        yield sources[number % len(sources)], targets[(number + number // diagonal) % len(targets)]


def _distinct(ordered: sqlite3.Cursor) -> Iterator[tuple]:
    return (row for row, _ in groupby(ordered))


def _hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
