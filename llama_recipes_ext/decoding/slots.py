"""Which beams see which cache slots.

A sentence's beams share one region of the cache, so the prompt and any common history are stored once. Reordering
beams changes only these flags. A slot that no beam sees is used again, which keeps a region close to one sequence long.
"""

from collections.abc import Sequence

import numpy as np

from llama_recipes_ext.decoding.steering import Array


class Slots:
    def __init__(self, beams: int) -> None:
        self.beams = beams
        self.visible: Array = np.zeros((0, beams, 0), bool)  # [sentences, beams, slots]
        self.positions: Array = np.zeros((0, 0), np.int64)  # of the token in each slot
        self.lengths: Array = np.zeros(0, np.int64)  # tokens so far, which is the next position

    def __len__(self) -> int:
        return len(self.lengths)

    def used(self) -> int:
        """Slots up to the last that any beam of any sentence sees."""
        return int(np.flatnonzero(self.visible.any((0, 1))).max(initial=-1)) + 1

    def add(self, prompt_lengths: Sequence[int]) -> None:
        self.resize(max(self.visible.shape[2], *prompt_lengths))
        lengths, positions = np.array(prompt_lengths), np.arange(self.visible.shape[2])
        self.visible = np.concatenate([self.visible, (positions < lengths[:, None, None]).repeat(self.beams, 1)])
        self.positions = np.concatenate([self.positions, np.tile(positions, (len(lengths), 1))])
        self.lengths = np.concatenate([self.lengths, lengths])

    def keep(self, order: Array) -> None:
        self.visible, self.positions, self.lengths = self.visible[order], self.positions[order], self.lengths[order]

    def extend(self, parents: Array) -> Array:
        """Each beam takes over its parent's view, plus a free slot for its new token. Returns those slots."""
        line = np.arange(len(self))[:, None]
        self.visible = self.visible[line, parents]
        self.resize(self.used() + self.beams)
        slots = np.argsort(self.visible.any(1), axis=1, kind="stable")[:, : self.beams]
        self.visible[line, np.arange(self.beams), slots] = True
        self.positions[line, slots] = self.lengths[:, None]
        self.lengths += 1
        return slots

    def resize(self, width: int) -> None:
        self.visible, self.positions = with_width(self.visible, width), with_width(self.positions, width)


def with_width(array: Array, width: int) -> Array:
    if width <= array.shape[-1]:
        return array[..., :width]
    return np.concatenate([array, np.zeros((*array.shape[:-1], width - array.shape[-1]), array.dtype)], axis=-1)
