"""Joining corpora on the language that they share. SQLite sorts on disk, so memory does not grow with the corpus."""

import hashlib
import sqlite3
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import combinations, groupby
from math import lcm
from operator import itemgetter

from llama_recipes_ext.artifacts.sentence_hashes import hashes_of
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.data.reading.rows import Row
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

    def __init__(self, pivot: str, cap: int, directions: Iterable[Direction], barred: Set[int] = frozenset()) -> None:
        self.pivot, self.cap = pivot, cap
        self.barred = barred  # hashes of sentences, whose rows stay out
        self.directions = frozenset(directions)  # as typed, and once the corpus is read, under its codes
        self.wanted: set[tuple[str, ...]] = set()
        self.counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.languages: set[str] = set()  # those that stand beside the pivot
        self.rows_without_pivot = self.rows_barred = 0

    def rows(self, corpus: Corpus, database: sqlite3.Connection) -> Iterator[JoinedRow]:
        """Distinct rows, one language pair after another."""
        database.executescript(_SCHEMA)
        database.executemany("INSERT INTO sides VALUES (?, ?, ?, ?)", self._sides(corpus))
        self.directions = frozenset(directions_meant(self.directions, corpus.regions.languages))
        self.wanted = {tuple(sorted((direction.src, direction.tgt))) for direction in self.directions}
        pairs = (pair for _, sides in stored_sentences(database) for pair in self._pairs(sides))
        database.executemany("INSERT INTO pairs VALUES (?, ?, ?, ?)", pairs)
        return _distinct(database.execute(_PAIRS))

    def split(self, row: Row) -> tuple[list[str], dict[str, str]]:
        """A row's pivot sentences in the form that they are compared in, and its other texts by language."""
        texts = {language: text for language, text in zip(row.languages, row.texts, strict=True) if text}
        pivots = [texts.pop(code) for code in meant(self.pivot, texts)]
        return [unicodedata.normalize("NFC", " ".join(pivot.split())) for pivot in pivots], texts

    def _sides(self, corpus: Corpus) -> Iterator[Side]:
        for row, _ in corpus.rows():
            if self.barred and not self.barred.isdisjoint(hashes_of(row.texts).tolist()):
                self.rows_barred += 1
                continue
            pivots, texts = self.split(row)
            self.rows_without_pivot += not pivots
            for sentence in map(text_hash, pivots):
                self.languages.update(texts)
                for language, text in texts.items():
                    yield sentence, language, text_hash(text), text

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


def stored_sentences(database: sqlite3.Connection) -> Iterator[tuple[bytes, Iterator[Side]]]:
    """After `Join.rows`: the hash of each pivot sentence, with its distinct translations."""
    return groupby(_distinct(database.execute(_SIDES)), itemgetter(0))


def _most_varied(sources: list[str], targets: list[str], cap: int) -> Iterator[tuple[str, str]]:
    """Combinations along the diagonals, so that every text is used once before any is used again."""
    diagonal = lcm(len(sources), len(targets))
    for number in range(min(cap, len(sources) * len(targets))):
        yield sources[number % len(sources)], targets[(number + number // diagonal) % len(targets)]


def _distinct(ordered: sqlite3.Cursor) -> Iterator[tuple]:
    return (row for row, _ in groupby(ordered))


def text_hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
