"""The share of translations that are their source again. COMET can rate those highly."""

from typing import ClassVar

from llama_recipes_ext.documents.inline import is_copy
from llama_recipes_ext.scoring.metrics.base import Figure, Metric, Translated


class Copies(Metric):
    figures: ClassVar = {"copy": Figure("Copy %", lower_is_better=True)}
    always = True
    reads = ("sources",)

    def values(self, translated: Translated) -> dict[str, list[bool]]:
        return {"copy": list(map(is_copy, translated.segments.sources, translated.hypotheses))}
