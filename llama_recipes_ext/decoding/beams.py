"""The state of beam search for a changing set of sentences. The rules are those of transformers' `generate`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from llama_recipes_ext.decoding.constraints.constraint import Constraint
from llama_recipes_ext.decoding.steering import Array, Steering, gains

_NEVER = np.float32(-np.inf)


@dataclass(frozen=True)
class Job:
    prompt: list[int]
    budget: int  # most new tokens, the end token included
    exact: bool = False  # use the whole budget: the end token is barred
    steering: Steering | None = None
    may_be_empty: bool = True  # or else the first token can't be an end token
    first: int | None = None  # like `generate`'s forced_bos_token_id, it is certain, and counts towards the budget
    constraint: Constraint | None = None
    start: int | None = None  # an encoder-decoder's first input, if not the one that its configuration names

    @property
    def least(self) -> int:
        """Tokens before which it can't end."""
        return self.budget if self.exact else int(not self.may_be_empty)


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without the end token
    end: int | None  # None when the budget ran out first
    score: float | None = field(default=None, compare=False)  # the mean log-probability of its tokens, with the end
    runners_up: tuple["Hypothesis", ...] = field(default=(), compare=False)  # the other beams, best first

    @property
    def ended(self) -> bool:
        return self.end is not None


class Candidates(NamedTuple):
    """Each beam's likeliest next tokens, [sentences, beams, choices], with at most `Beams.endings` end tokens."""

    log_probs: Array
    tokens: Array


class Beams:
    def __init__(self, size: int, end_tokens: Sequence[int]) -> None:
        self.size, self.end_tokens = size, np.array(end_tokens)
        self.endings = min(size, len(end_tokens))  # more from one beam could not all be among the best
        self._row = np.dtype(
            [
                ("job", np.int64),
                ("budget", np.int64),
                ("least", np.int64),
                ("length", np.int64),
                ("rival", np.int64),  # the rank of the finished beam that a live one must be able to beat
                ("scores", np.float32, (size,)),  # summed log-probabilities of the live beams, best first
                ("parents", np.int64, (size,)),  # the beam that each one grew from in the last step
                ("finished_scores", np.float32, (size,)),  # per token, best first
            ]
        )
        self.rows: Array = np.zeros(0, self._row)
        self.tokens: Array = np.zeros((0, size, 0), np.int32)
        self._finished: dict[int, list[Hypothesis]] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, numbers: Sequence[int], jobs: Sequence[Job]) -> None:
        new = np.zeros(len(jobs), self._row)
        new["job"] = numbers
        new["budget"] = [job.budget for job in jobs]
        new["least"] = [job.least for job in jobs]
        # Terms fill the lower ranks with poor tries, which any beam that rambles on would beat.
        new["rival"] = [0 if job.constraint and job.constraint.demands.terms else -1 for job in jobs]
        new["scores"][:, 1:] = _NEVER  # all beams start alike, so only one may count
        new["finished_scores"] = _NEVER
        self.rows = np.concatenate([self.rows, new])
        wider = max(new["budget"].max() - self.tokens.shape[2], 0)
        self.tokens = np.pad(self.tokens, [(0, len(jobs)), (0, 0), (0, wider)])

    def keep(self, order: Array) -> None:
        self.rows, self.tokens = self.rows[order], self.tokens[order]

    def last_tokens(self) -> Array:
        return self.tokens[np.arange(len(self)), :, self.rows["length"] - 1].astype(np.int64)

    def advance(self, candidates: Candidates) -> dict[int, Hypothesis]:
        """Extend every sentence by one token. Returns the result of each row that is done."""
        rows, line = self.rows, np.arange(len(self))[:, None]
        totals = (rows["scores"][:, :, None] + candidates.log_probs).reshape(len(self), -1)
        tokens = candidates.tokens.reshape(len(self), -1)
        ends = np.isin(tokens, self.end_tokens)
        totals[ends & (rows["length"] < rows["least"])[:, None]] = _NEVER
        rows["length"] += 1
        length, spent = rows["length"].astype(np.float32)[:, None], rows["length"] == rows["budget"]

        # Only an ending among the overall best candidates counts.
        top = self._top(totals)
        endings = np.where(ends[line, top] | spent[:, None], totals[line, top] / length, _NEVER)
        for row, rank in np.argwhere(endings > rows["finished_scores"][:, -1:]).tolist():
            beam, token = top[row, rank] // candidates.tokens.shape[2], int(tokens[row, top[row, rank]])
            self._record(row, beam, token, endings[row, rank])
        merged = np.concatenate([rows["finished_scores"], endings], axis=1)
        rows["finished_scores"] = merged[line, self._top(merged)]

        totals[ends] = _NEVER
        live = self._top(totals)
        rows["scores"], rows["parents"] = totals[line, live], live // candidates.tokens.shape[2]
        history = self.tokens[:, :, : rows["length"].max()]
        history[:] = history[line, rows["parents"]]
        history[line[:, 0], :, rows["length"] - 1] = tokens[line, live]

        hopeless = rows["scores"][:, 0] / length[:, 0] <= rows["finished_scores"][line[:, 0], rows["rival"]]
        return {int(row): self._result(rows["job"][row]) for row in np.flatnonzero(spent | hopeless)}

    def _top(self, scores: Array) -> Array:
        return np.argsort(-scores, axis=1, kind="stable")[:, : self.size]

    def _record(self, row: int, beam: int, token: int, score: float) -> None:
        earlier = self.tokens[row, beam, : self.rows["length"][row] - 1].tolist()
        tokens, end = (earlier, token) if token in self.end_tokens else ([*earlier, token], None)
        self._finished.setdefault(self.rows["job"][row], []).append(Hypothesis(tokens, end, float(score)))

    def _result(self, job: int) -> Hypothesis:
        best, *others = sorted(self._finished.pop(job), key=lambda each: -(each.score or 0))
        return replace(best, runners_up=tuple(others[: self.size - 1]))


def rescored(candidates: Candidates, jobs: Sequence[Job], history: Array, lengths: Array, ends: Array) -> Array:
    """The candidates' scores under each job's steering and constraint. They follow `history` up to its `lengths`."""
    log_probs, tokens = candidates
    scores = log_probs + gains([job.steering for job in jobs], history, lengths, tokens)
    for row, (job, length) in enumerate(zip(jobs, lengths.tolist(), strict=True)):
        if job.constraint:
            if length < job.least:
                scores[row, np.isin(tokens[row], ends)] = _NEVER
            scores[row] += job.constraint.gains(history[row, :, :length], scores[row], tokens[row], job.budget - length)
    return scores


def force(candidates: Candidates, jobs: Sequence[Job]) -> None:
    """Leave each forced job its token as the only candidate."""
    for row, job in enumerate(jobs):
        if job.first is not None:
            candidates.tokens[row], candidates.log_probs[row] = job.first, -np.inf
            candidates.log_probs[row, :, 0] = 0
