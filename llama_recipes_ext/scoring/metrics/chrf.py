"""sacrebleu's chrF2."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

from llama_recipes_ext.scoring.metrics.base import Figure, Floats
from llama_recipes_ext.scoring.metrics.counted import CountedMetric
from llama_recipes_ext.scoring.metrics.ngrams import Integers, chrf_statistics


class Chrf(CountedMetric):
    figures: ClassVar = {"chrf": Figure("chrF")}

    @staticmethod
    @cache
    def formula(language: str, references: int = 1) -> Any:
        from sacrebleu.metrics import CHRF

        return CHRF(references=[[""]] * references)

    @classmethod
    def count(cls, hypotheses: Sequence[str], references: Sequence[Sequence[str]], language: str) -> Integers:
        if len(references) > 1:
            return super().count(hypotheses, references, language)
        return chrf_statistics(hypotheses, references[0], cls.formula(language).char_order)


def sentence_chrf(hypotheses: Sequence[str], references: Sequence[str]) -> Floats:
    return Chrf.scores(Chrf.count(hypotheses, [references], "").astype(float), "")
