"""sacrebleu's chrF++, which also counts words and pairs of words."""

from functools import cache
from typing import Any, ClassVar

from llama_recipes_ext.scoring.metrics.base import Figure
from llama_recipes_ext.scoring.metrics.counted import CountedMetric


class ChrfPlus(CountedMetric):
    figures: ClassVar = {"chrf++": Figure("chrF++")}
    by_default = False
    slowness = 4

    @staticmethod
    @cache
    def formula(language: str, references: int = 1) -> Any:
        from sacrebleu.metrics import CHRF

        return CHRF(word_order=2, references=[[""]] * references)
