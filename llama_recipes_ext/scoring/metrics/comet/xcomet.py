"""A COMET model that also marks errors, such as XCOMET, and the share of segments with a grave one."""

from typing import ClassVar

from llama_recipes_ext.scoring.metrics.base import Figure, Translated
from llama_recipes_ext.scoring.metrics.comet.metric import Comet


class Xcomet(Comet):
    figures: ClassVar = {"xcomet": Figure("XCOMET"), "major_errors": Figure("Major error %", lower_is_better=True)}
    model_flag = "xcomet_model"
    by_default = False
    reads = ("sources",)

    def values(self, translated: Translated) -> dict[str, list[float]]:
        marked = [each.errors for each in self.judgements(translated) if each.errors is not None]
        grave = [float(any(severity != "minor" for severity, _ in errors)) for errors in marked]
        return super().values(translated) | ({"major_errors": grave} if marked else {})
