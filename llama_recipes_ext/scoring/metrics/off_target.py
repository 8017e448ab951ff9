"""The share of translations that are not in the target language."""

from collections.abc import Sequence
from typing import ClassVar

from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.data.reading.testsets import Segments
from llama_recipes_ext.languages.codes import language_name
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.base import Figure, Metric, Translated


class OffTarget(Metric):
    figures: ClassVar = {
        "off_target": Figure("Off-target %", lower_is_better=True),
        "reference_off_target": Figure("Ref. off-target %", of_the_system=False),
    }
    reads = ()

    def __init__(self, settings: ScoringSettings, cache: ScoreCache) -> None:
        self.identifier = LanguageIdentifier(settings.lid_model or datasets.fetch("lid"))

    @classmethod
    def is_configured(cls, settings: ScoringSettings) -> bool:
        return bool(settings.lid_model)

    def values(self, translated: Translated) -> dict[str, list[bool]]:
        if not self.identifier.knows(translated.language):
            return {}
        own = self._are_wrong(translated.hypotheses, translated.language)
        wrong = [index for index, is_wrong in enumerate(own) if is_wrong]
        languages = self.identifier.identify(translated.hypotheses[index] for index in wrong)
        translated.strays.update(zip(wrong, languages, strict=True))
        references = self._are_wrong(translated.segments.references, translated.language)
        return {"off_target": own} | ({"reference_off_target": references} if references else {})

    def signature(self, segments: Segments) -> str:
        return f"fasttext|model:{self.identifier.name}"

    def notes(self, every: Sequence[Translated]) -> list[str]:
        return [
            f"{self.identifier.name} does not know {language_name(target)}: directions into it have no off-target "
            "figure, and the off-target averages leave them out."
            for target in sorted({each.language for each in every})
            if not self.identifier.knows(target)
        ]

    def _are_wrong(self, texts: Sequence[str], language: str) -> list[bool]:
        return [not right for right in self.identifier.is_in(texts, language)]
