"""sacrebleu's translation edit rate. It passes 100 where more is edited than the reference holds."""

from functools import cache
from typing import Any, ClassVar

from llama_recipes_ext.languages.codes import language_script
from llama_recipes_ext.scoring.metrics.base import Figure
from llama_recipes_ext.scoring.metrics.counted import CountedMetric


class Ter(CountedMetric):
    figures: ClassVar = {"ter": Figure("TER", lower_is_better=True)}
    by_default = False
    slowness = 20

    @staticmethod
    @cache
    def formula(language: str, references: int = 1) -> Any:
        from sacrebleu.metrics import TER

        is_unspaced = language_script(language) in ("Hans", "Hant", "Jpan")  # or a sentence would be one word
        return TER(normalized=is_unspaced, asian_support=is_unspaced, references=[[""]] * references)
