"""Where in one common store each sentence's slots lie. A sentence that moves or ends has nothing to copy."""

from collections.abc import Sequence

import numpy as np

from llama_recipes_ext.decoding.slots import with_width
from llama_recipes_ext.decoding.steering import Array


class Pages:
    """A page holds one slot. Page 0 belongs to no sentence, and takes the writes of rows that only fill a graph."""

    def __init__(self, size: int) -> None:
        self.size = 1
        self.table: Array = np.zeros((0, 0), np.int32)  # [sentences, slots]
        self.counts: Array = np.zeros(0, np.int32)  # slots with a page, which are each sentence's first
        self.expected: Array = np.zeros(0, np.int32)
        self._free: Array = np.zeros(0, np.int32)
        self.grow(size)

    def grow(self, size: int) -> None:
        self._free = np.concatenate([self._free, np.arange(self.size, size, dtype=np.int32)])
        self.size = max(size, self.size)

    def promised(self) -> int:
        """Pages that are taken, or that the sentences held will probably take."""
        return 1 + int(np.maximum(self.counts, self.expected).sum())

    def needed_for(self, counts: Array) -> Array:
        """The size at which the first n sentences, without the others, can have so many slots each."""
        return 1 + np.maximum(self.counts, counts).cumsum()

    def add(self, lengths: Sequence[int], expected: Sequence[int]) -> None:
        held = self.counts
        self.table = np.pad(self.table, [(0, len(lengths)), (0, 0)])
        self.counts = np.pad(held, (0, len(lengths)))
        self.expected = np.append(self.expected, expected)
        self.extend(np.append(held, lengths))

    def extend(self, counts: Array) -> None:
        counts = np.maximum(self.counts, counts).astype(np.int32)
        self.table = with_width(self.table, int(counts.max()))
        more = counts - self.counts
        sentences = np.repeat(np.arange(len(more)), more)
        slots = np.arange(len(sentences)) + np.repeat(counts - more.cumsum(), more)
        self.table[sentences, slots], self._free = np.split(self._free, [len(sentences)])
        self.counts = counts

    def keep(self, order: Array) -> None:
        gone = np.delete(self.table, order, axis=0)
        self._free = np.concatenate([gone[gone > 0], self._free])
        self.table, self.counts, self.expected = self.table[order], self.counts[order], self.expected[order]
