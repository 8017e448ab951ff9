"""The training and validation pairs of a run, with no pair on both sides."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llama_recipes_ext.artifacts import caches
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.reading.corpus import Corpus, Pair
from llama_recipes_ext.data.tokens.cache import TokenCache
from llama_recipes_ext.data.tokens.encoders import EncodedPair, TextEncoder
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.regions import BY_CONTENT, Naming, languages_of


@dataclass(frozen=True)
class Split:
    corpus: Corpus
    cache: TokenCache
    members: NDArray[Any]  # rows of the cache

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, index: int) -> EncodedPair:
        return self.cache[self.members[index]]

    def __iter__(self) -> Iterator[EncodedPair]:
        return (self.cache[row] for row in self.members)

    def spread(self, most: int) -> "Split":
        """At most so many pairs, taken evenly."""
        places = np.linspace(0, len(self), min(most, len(self)), endpoint=False).astype(int)
        return replace(self, members=self.members[places])

    def directions(self) -> list[Direction]:
        present = np.flatnonzero(np.bincount(self.cache.rows["direction"][self.members]))
        return sorted(self.cache.directions[number] for number in present)

    def by_direction(self) -> dict[Direction, NDArray[Any]]:
        """The places of each direction's pairs."""

        def grouped() -> list[NDArray[Any]]:
            numbers = self.cache.rows["direction"][self.members]
            return [np.argsort(numbers, kind="stable"), np.bincount(numbers, minlength=len(self.cache.directions))]

        name = f"directions-{hashlib.sha256(self.members.data).hexdigest()[:32]}"
        places, sizes = _shared(self.cache.folder / name, ("places", "sizes"), grouped)
        groups = zip(self.cache.directions, np.split(places, sizes.cumsum()[:-1]), strict=True)
        return {direction: group for direction, group in sorted(groups, key=lambda item: item[0]) if len(group)}

    def sentence_hashes(self) -> NDArray[np.uint64]:
        hashes = self.cache.rows["hashes"][self.members].ravel()
        hashes.sort()
        return np.asarray(hashes[np.append(True, hashes[1:] != hashes[:-1])])

    def fingerprint(self) -> str:
        return self.cache.fingerprint(self.members)

    def token_digest(self) -> str:
        return self.cache.token_digest(self.members)

    def texts(self) -> list[Pair]:
        wanted = set(self.cache.rows["number"][self.members].tolist())
        pairs = islice(self.corpus.pairs(), max(wanted, default=-1) + 1)
        return [pair for number, pair in enumerate(pairs) if number in wanted]


def load_splits(settings: FinetuneSettings, encoder: TextEncoder, naming: Naming = BY_CONTENT) -> tuple[Split, Split]:
    """Training and validation pairs. The second is empty when validation is off."""
    corpus = Corpus(settings, naming=naming)
    return split_pairs(corpus, tokenised(corpus, settings, encoder), settings, encoder)


def tokenised(corpus: Corpus, settings: FinetuneSettings, encoder: TextEncoder, noun: str = "pair") -> TokenCache:
    return TokenCache.open(corpus, encoder, settings.prompt_name, settings.context_length, settings.seed, noun)


def split_pairs(
    corpus: Corpus, cache: TokenCache, settings: FinetuneSettings, encoder: TextEncoder
) -> tuple[Split, Split]:
    if not settings.validation_path:
        quota = settings.held_out(len(cache))
        if quota >= len(cache):
            raise XConstError(f"--validation_pairs {quota} leaves nothing of the {len(cache):,} pairs to train on.")
        kept, held = _divide(cache, f"held-{quota}", lambda keys: _smallest(keys, quota))
        if settings.keep_best and not len(held):
            raise XConstError(
                f"--keep_best needs validation pairs, and {len(cache):,} pairs are too few to hold any out. "
                "Give --validation_path."
            )
        return Split(corpus, cache, kept), Split(corpus, cache, held)
    as_trained = Naming(languages_of(cache.directions), only_known=True)
    other_corpus = Corpus(
        replace(settings, data_path=settings.validation_path), may_lack_directions=True, naming=as_trained
    )
    other = tokenised(other_corpus, settings, encoder, "pair of --validation_path")
    kept, _ = _divide(cache, f"without-{other.folder.name}", lambda keys: np.isin(keys, other.pair_keys()))
    if not len(kept):
        raise XConstError("Every training pair is also in --validation_path, so nothing is left to train on.")
    return Split(corpus, cache, kept), Split(other_corpus, other, np.arange(len(other)))


def _smallest(keys: NDArray[np.uint64], most: int) -> NDArray[np.bool_]:
    """Keys are hashes, so the smallest are a fair sample; equal keys fall on one side together."""
    return np.asarray(keys < np.partition(keys, most)[most])


def _divide(
    cache: TokenCache, name: str, is_held: Callable[[NDArray[np.uint64]], NDArray[np.bool_]]
) -> list[NDArray[Any]]:
    def divided() -> list[NDArray[Any]]:
        held = is_held(cache.pair_keys())
        return [np.flatnonzero(~held), np.flatnonzero(held)]

    return _shared(cache.folder / name, ("kept", "held"), divided)


def _shared(folder: Path, names: tuple[str, ...], compute: Callable[[], list[NDArray[Any]]]) -> list[NDArray[Any]]:
    """Arrays of row numbers. One process works them out and all map them, so memory does not grow with the ranks."""

    def build(scratch: Path) -> None:
        for name, array in zip(names, compute(), strict=True):
            np.save(scratch / f"{name}.npy", array.astype(np.uint32))

    caches.cached(folder, build)
    return [np.load(folder / f"{name}.npy", mmap_mode="r") for name in names]
