"""Paired bootstrap resampling. The resamples and the test are sacrebleu's; matrix products sum them all."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from llama_recipes_ext.scoring.metrics.base import Floats
from llama_recipes_ext.scoring.sacrebleu_internals import p_value

SEED = 12345  # sacrebleu's
LEVEL = 0.05
_WEIGHTS_AT_ONCE = 2**20  # a product takes them as float64


@dataclass(frozen=True)
class Estimate:
    score: float
    ci: float  # half the width of the 95% interval, as sacrebleu prints it
    # Against the baseline:
    difference: float | None = None
    difference_interval: tuple[float, float] | None = None
    p_value: float | None = None

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < LEVEL


def resampled_sums(rows: Floats, resamples: int) -> Floats:
    """The sum of the segments' `rows` in the test set itself, and then in each resample."""
    weights = _weights(len(rows), resamples)
    at_once = max(_WEIGHTS_AT_ONCE // len(rows), 1)
    return np.concatenate([weights[start : start + at_once] @ rows for start in range(0, len(weights), at_once)])


@lru_cache(maxsize=4)
def _weights(segments: int, resamples: int) -> NDArray[np.uint8]:
    """How often each segment counts: [1 + resamples, segments]. The odds against a count over 255 are 10**500.

    Directions of one size get the same rows, so an average over multi-way parallel data resamples whole sentences.
    """
    chance, weights = np.random.default_rng(SEED), np.ones((1 + resamples, segments), np.uint8)
    for row in weights[1:]:
        row[:] = np.bincount(chance.choice(segments, segments), minlength=segments)
    return weights


def estimate(scores: Floats, baseline: Floats | None) -> Estimate:
    """From a system's and the baseline's scores for each row of `resampled_sums`."""
    from sacrebleu.significance import estimate_ci

    score, ci = float(scores[0]), float(estimate_ci(scores[1:])[1])
    if baseline is None:
        return Estimate(score, ci)
    difference, resampled = score - float(baseline[0]), (scores - baseline)[1:]
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    # No resample can exceed a difference of zero between equal outputs, so sacrebleu would call it significant.
    if abs(difference) < 1e-9:
        return Estimate(score, ci, 0.0, (low, high), 1.0)
    sizes = np.abs(resampled)
    return Estimate(score, ci, difference, (low, high), p_value(sizes - sizes.mean(), abs(difference)))
