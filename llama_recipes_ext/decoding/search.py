"""Beam search in which a finished sentence's place goes to the next one waiting."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Protocol

import numpy as np

from llama_recipes_ext.decoding.beams import Beams, Candidates, Hypothesis, Job, rescored
from llama_recipes_ext.decoding.steering import Array


class BeamModel(Protocol):
    """Holds a list of sentences, each with its beams."""

    def admit(self, waiting: Iterator[Job], count: int) -> Candidates | None:
        """Append as many of the `count` waiting jobs as suits it, at least one when it holds none."""

    def step(self, parents: Array, tokens: Array) -> Candidates:
        """Extend beam `parents[s, b]` by `tokens[s, b]`. Short of memory, it drops sentences from the end."""

    def keep(self, order: Array) -> None:
        """Hold only these sentences, in this order."""


def beam_search(
    model: BeamModel,
    jobs: Sequence[Job],
    beam_size: int,
    end_tokens: Sequence[int],
    more: Callable[[], Sequence[Job]] = tuple,
    pause: Callable[[], object] = tuple,
) -> Iterator[tuple[int, Hypothesis]]:
    """Yields each job's number and result as it finishes. Beam size 1 is greedy decoding.

    `more` is asked for new jobs whenever none is waiting. They take the next numbers.
    `pause` is called after each pass of the model.
    """
    # Longest first: sentences of like length share a batch, and the short ones fill in at the end.
    waiting = deque(sorted(range(len(jobs)), key=lambda number: -len(jobs[number].prompt)))
    beams, unfinished, later = Beams(beam_size, end_tokens), dict(enumerate(jobs)), count(len(jobs))
    while waiting or beams:
        parts = []
        if beams:
            parts.append(model.step(beams.rows["parents"], beams.last_tokens()))
            if (held := len(parts[0].tokens)) < len(beams):
                waiting.extendleft(beams.rows["job"][held:].tolist())
                beams.keep(np.arange(held))
            pause()
        for job in () if waiting else more():
            waiting.append(next(later))
            unfinished[waiting[-1]] = job
        while waiting and (first := model.admit((unfinished[number] for number in waiting), len(waiting))):
            numbers = [waiting.popleft() for _ in first.tokens]
            beams.add(numbers, [unfinished[number] for number in numbers])
            parts.append(first)
            pause()
        done = beams.advance(_joined(parts, beams, unfinished))
        for row, hypothesis in done.items():
            del unfinished[number := int(beams.rows["job"][row])]
            yield number, hypothesis
        if done:
            order = _without(len(beams), list(done))
            beams.keep(order)
            model.keep(order)


def _joined(parts: list[Candidates], beams: Beams, jobs: dict[int, Job]) -> Candidates:
    """A model offers more candidates while it holds a steered or constrained job. Only the best then go on."""
    needed, start = beams.size + beams.endings, 0
    for place, part in enumerate(parts):
        rows = slice(start, start := start + len(part.tokens))
        if part.tokens.shape[2] > needed:
            own = [jobs[number] for number in beams.rows["job"][rows].tolist()]
            scores = rescored(part, own, beams.tokens[rows], beams.rows["length"][rows], beams.end_tokens)
            best = np.sort(np.argpartition(-scores, needed, axis=2)[..., :needed], axis=2)
            parts[place] = Candidates(*(np.take_along_axis(each, best, axis=2) for each in (scores, part.tokens)))
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def _without(rows: int, gone: list[int]) -> Array:
    """The remaining rows, with the last ones moved into the gaps so that the others stay where they are."""
    order = np.arange(rows - len(gone))
    order[[row for row in gone if row < len(order)]] = [row for row in range(len(order), rows) if row not in gone]
    return order
