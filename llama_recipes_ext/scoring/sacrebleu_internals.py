"""Every call to a part of sacrebleu that is not public."""

from collections.abc import Sequence
from typing import Any


def score_of(metric: Any, counts: list[float]) -> float:
    return float(metric._compute_score_from_stats(counts).score)


def p_value(differences: Any, observed: float) -> float:
    from sacrebleu.significance import _compute_p_value

    return _compute_p_value(differences, observed)


def segment_counts(metric: Any, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> list[list[float]]:
    return list(metric._extract_corpus_statistics(hypotheses, references))
