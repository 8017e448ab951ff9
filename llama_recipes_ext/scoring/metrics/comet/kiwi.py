"""A COMET model that is shown no reference, such as CometKiwi."""

from typing import ClassVar

from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.reading.testsets import Segments
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.base import Figure
from llama_recipes_ext.scoring.metrics.comet.metric import Comet


class Kiwi(Comet):
    figures: ClassVar = {"kiwi": Figure("Kiwi")}
    model_flag = "kiwi_model"
    by_default = False
    reads = ("sources",)

    def __init__(self, settings: ScoringSettings, store: ScoreCache) -> None:
        super().__init__(settings, store)
        self.model.check_is_reference_free()

    def references(self, segments: Segments) -> list[str]:
        return []
