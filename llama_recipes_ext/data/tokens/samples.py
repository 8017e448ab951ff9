"""Fair samples of a corpus, from which the guard learns its languages and lengths."""

from collections import defaultdict
from collections.abc import Sequence

from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.languages.codes import Direction

MOST = 2000  # sentences of a language
MOST_PAIRS = 400  # of a direction
_LONGEST = 300  # characters kept of each
Sentences = dict[str, list[str]]  # by language


class Smallest[T]:
    """The values with the smallest keys, in bounded memory."""

    def __init__(self, most: int) -> None:
        self._most, self._ceiling = most, 2**64
        self._held: dict[int, T] = {}

    def offer(self, key: int, value: T) -> None:
        if key >= self._ceiling:
            return
        self._held[key] = value
        if len(self._held) > 2 * self._most:
            self._held = {key: self._held[key] for key in sorted(self._held)[: self._most]}
            self._ceiling = max(self._held)

    def values(self) -> list[T]:
        return [self._held[key] for key in sorted(self._held)[: self._most]]


class Samples:
    """Keeps what has the smallest hashes, so neither their order nor duplicates matter."""

    def __init__(self) -> None:
        self._held: dict[str, Smallest[str]] = defaultdict(lambda: Smallest(MOST))
        self._pairs: dict[Direction, Smallest[Pair]] = defaultdict(lambda: Smallest(MOST_PAIRS))

    def add(self, pairs: Sequence[Pair], hashes: Sequence[Sequence[int]]) -> None:
        for (direction, source, target), (source_hash, target_hash) in zip(pairs, hashes, strict=True):
            self._held[direction.src].offer(source_hash, source[:_LONGEST])
            self._held[direction.tgt].offer(target_hash, target[:_LONGEST])
            self._pairs[direction].offer(source_hash ^ target_hash, Pair(direction, source, target))

    def pairs(self) -> list[Pair]:
        return [pair for _, held in sorted(self._pairs.items()) for pair in held.values()]

    def sentences(self) -> Sentences:
        return {code: held.values() for code, held in sorted(self._held.items())}
