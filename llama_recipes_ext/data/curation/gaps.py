"""The X-Y pairs that a join cannot give, because a sentence was translated into Y and not into X."""

import sqlite3
from collections import defaultdict
from itertools import permutations
from typing import NamedTuple

from llama_recipes_ext.data.curation.multiway import Join, stored_sentences, text_hash
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.data.tokens.samples import Smallest
from llama_recipes_ext.languages.codes import Direction, has_letters, same_language

Chosen = Smallest[tuple[bytes, str]]  # hashes of pivot sentences, each with its target


class Gap(NamedTuple):
    """A pair that lacks its source."""

    direction: Direction
    pivot: str
    target: str


def find_gaps(join: Join, corpus: Corpus, database: sqlite3.Connection, most: int) -> list[Gap]:
    """After `join.rows`: at most so many of each direction. Hashes choose them, so the files' order does not matter."""
    every = [Direction(*pair) for pair in permutations(join.languages, 2) if not same_language(*pair)]
    chosen = {direction: Chosen(most) for direction in sorted(join.directions or every)}
    _choose(database, chosen)
    kept = [(direction, *each) for direction, own in chosen.items() for each in own.values()]
    needed = {sentence for _, sentence, _ in kept}
    pivots = (pivot for row, _ in corpus.rows() for pivot in join.split(row)[0])
    texts = {sentence: pivot for pivot in pivots if (sentence := text_hash(pivot)) in needed}
    return [Gap(direction, texts[sentence], target) for direction, sentence, target in kept]


def _choose(database: sqlite3.Connection, chosen: dict[Direction, Chosen]) -> None:
    into = defaultdict(list)
    for direction, own in chosen.items():
        # A mask of its own gives each source language other targets, so that none is learnt by heart.
        into[direction.tgt].append((direction.src, _number(text_hash(str(direction))), own))
    for sentence, sides in stored_sentences(database):
        # An untranslated side would teach the very fault that these pairs are to end.
        targets = {language: text for _, language, rank, text in sides if rank != sentence and has_letters(text)}
        key = _number(sentence)
        for language, target in targets.items():
            for source_language, mask, own in into[language]:
                if source_language not in targets:
                    own.offer(key ^ mask, (sentence, target))


def _number(digest: bytes) -> int:
    return int.from_bytes(digest[:8])
