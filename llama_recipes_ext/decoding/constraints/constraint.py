"""Choosing which of a sentence's candidates go on, so that some beam ends with all that is demanded.

Each place in the beam puts its own price on what a candidate still owes. At no price the model goes its own way, and at
a high one a term is tried wherever it costs least. Scores stay the model's, so the placing that it likes best wins.
"""

from collections.abc import Collection, Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from llama_recipes_ext.data.tokens.spelling import Spelling
from llama_recipes_ext.decoding.constraints.demands import Demands, Standing
from llama_recipes_ext.decoding.steering import Array

SPARE_CHOICES = 8  # next tokens beyond those that any search needs, since some are ruled out
# In nats for one term. A term must be tried however unlikely it is, while a code can still be placed at the end.
_PRICES_WITH_TERMS = (6.0, 1000.0, 0.0, 30.0, 12.0)
_PRICES_OF_CODES = (6.0, 0.0, 0.0, 12.0, 0.0)
_MISSING_TERM = 60.0
_TRIES_A_BEAM = 4  # among the likeliest of all beams
_OWN_TRIES = 2


class _Beam(NamedTuple):
    text: bytes
    score: float
    standing: Standing
    is_overdue: bool = False  # the model would have ended it, so only its codes may follow


class _Choice(NamedTuple):
    place: tuple[int, int]  # the beam and its candidate
    score: float
    successor: _Beam | None  # None for an ending
    debt: float


class Constraint:
    def __init__(self, demands: Demands, spelling: Spelling, end_tokens: Collection[int]) -> None:
        self.demands, self.spelling, self.end_tokens = demands, spelling, end_tokens
        standing = demands.standing(b"")
        assert standing is not None
        self.start = _Beam(b"", 0.0, standing)
        # A model must score these for every beam, beside its likeliest tokens.
        self.watched = sorted(frozenset().union(*map(spelling.parts_of, demands.texts())).difference(end_tokens))
        self._beams: dict[tuple[int, ...], _Beam] = {}  # by their tokens

    def gains(self, history: Array, log_probs: Array, tokens: Array, tokens_left: int) -> Array:
        """What to add to the scores of `tokens` [beams, choices]: minus infinity for all but those chosen."""
        keys = list(map(tuple, history.tolist()))
        known = self._beams if history.shape[1] else {(): self.start}
        beams = {keys.index(key): beam for key, beam in known.items() if key in keys}
        step = _Step(self, beams, log_probs, tokens, tokens_left)
        chosen = list(
            _chosen(step.choices(), len(keys), _PRICES_WITH_TERMS if self.demands.terms else _PRICES_OF_CODES)
        )
        self._beams = {
            (*keys[each.place[0]], int(tokens[each.place])): each.successor for each in chosen if each.successor
        }
        # A search must end in something. With nothing to choose, the model is let go, and the final check refuses it.
        gains = np.full(tokens.shape, -np.inf if chosen else 0, np.float32)
        for each in chosen:
            is_last = each.successor is None or tokens_left == 1
            gains[each.place] = -_MISSING_TERM * each.debt * is_last
        return gains


class _Step:
    def __init__(
        self, constraint: Constraint, beams: dict[int, _Beam], log_probs: Array, tokens: Array, tokens_left: int
    ) -> None:
        self.demands, self.spelling, self.end_tokens = constraint.demands, constraint.spelling, constraint.end_tokens
        self.beams, self.tokens, self.tokens_left = beams, tokens.tolist(), tokens_left
        self.totals = np.full((len(tokens), tokens.shape[1]), -np.inf)
        for row, beam in beams.items():
            self.totals[row] = beam.score + log_probs[row]
        self.would_end = [self.tokens[row][column] in self.end_tokens for row, column in enumerate(log_probs.argmax(1))]
        self._judged: dict[tuple[int, int], _Choice | None] = {}  # by place

    def choices(self) -> list[_Choice]:
        """Judging takes time, so only the likeliest candidates are judged, and those that a beam wishes for."""
        size, found = len(self.tokens), 0
        order = np.argsort(-self.totals, axis=None, kind="stable")[: np.isfinite(self.totals).sum()]
        places = (divmod(int(flat), self.totals.shape[1]) for flat in order)
        for row, column in islice(places, _TRIES_A_BEAM * size):
            found += self._judge(row, column)
            if found == size:
                break
        for row, beam in self.beams.items():
            for column in [*self._likeliest(row), *self._wished(row, beam)]:
                self._judge(row, column)
        if not any(self._judged.values()):
            any(self._judge(row, column) for row, column in places)
        return list(filter(None, self._judged.values()))

    def _likeliest(self, row: int) -> list[int]:
        """A beam that has paid for a term is behind all others, and must still go on."""
        columns = np.argsort(-self.totals[row], kind="stable")[:_OWN_TRIES].tolist()
        return [column for column in columns if self.totals[row, column] > -np.inf]

    def _wished(self, row: int, beam: _Beam) -> Iterator[int]:
        """For each wish, the token that makes a likely and a long start on it."""
        if not beam.standing.wishes:
            return
        columns = {token: column for column, token in enumerate(self.tokens[row]) if self.totals[row, column] > -np.inf}
        for wish in beam.standing.wishes:
            starts = [
                token for token in self.spelling.starts_of(wish) if token in columns and self.spelling[token] != b" "
            ]
            if starts:
                yield columns[
                    max(starts, key=lambda token: self.totals[row, columns[token]] + len(self.spelling[token]))
                ]

    def _judge(self, row: int, column: int) -> bool:
        """Whether it is a new choice."""
        token = self.tokens[row][column]
        if (row, column) in self._judged:
            return False
        judged = self._ending if token in self.end_tokens else self._onward
        self._judged[row, column] = judged((row, column), self.beams[row], self.spelling[token])
        return self._judged[row, column] is not None

    def _ending(self, place: tuple[int, int], beam: _Beam, spelled: bytes) -> _Choice | None:
        missing = self.demands.missing_terms(beam.text + spelled.partition(b"\n")[0])
        if missing is None or (missing and not self.would_end[place[0]]):
            return None
        return _Choice(place, self.totals[place], None, missing)

    def _onward(self, place: tuple[int, int], beam: _Beam, spelled: bytes) -> _Choice | None:
        owed, would_end = beam.standing.tokens_owed, self.would_end[place[0]]
        if would_end and beam.standing.debt and not owed:
            return None  # a term tacked on after the end would count as used, and be of no use
        standing = self.demands.standing(beam.text + spelled)
        if standing is None:
            return None
        is_overdue = bool(owed) and (beam.is_overdue or would_end)
        is_pressed = is_overdue or 0 < owed >= self.tokens_left - 1
        if (is_pressed and standing.tokens_owed >= owed) or standing.tokens_owed >= max(self.tokens_left, owed):
            return None
        successor = _Beam(beam.text + spelled, self.totals[place], standing, is_overdue)
        return _Choice(place, successor.score, successor, standing.debt)


def _chosen(choices: list[_Choice], size: int, prices: tuple[float, ...]) -> Iterator[_Choice]:
    for price in islice(cycle(prices), min(size, len(choices))):
        worths = [choice.score - price * choice.debt for choice in choices]
        yield choices.pop(worths.index(max(worths)))
