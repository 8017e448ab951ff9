"""COMET's scores, with the reference where there is one."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.reading.testsets import Segments
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.base import Figure, Metric, Side, Translated
from llama_recipes_ext.scoring.metrics.comet.model import CometModel, Judgement, Triple


class Comet(Metric):
    figures: ClassVar = {"comet": Figure("COMET")}
    model_flag: ClassVar[str] = "comet_model"

    def __init__(self, settings: ScoringSettings, store: ScoreCache) -> None:
        self.model = CometModel(getattr(settings, self.model_flag), settings, store)

    @classmethod
    def is_configured(cls, settings: ScoringSettings) -> bool:
        return cls._is_chosen(settings) or (cls.by_default and bool(settings.comet_python))

    @classmethod
    def needs(cls, settings: ScoringSettings) -> tuple[Side, ...]:
        """Only a checkpoint that is loaded says whether it can do without references."""
        return ("sources",) if cls._is_chosen(settings) else cls.reads

    def measure(self, every: Sequence[Translated], by_segment: bool) -> None:
        if not all(each.segments.references for each in every):
            self.model.check_is_reference_free()
        self._judged = self.model.judge(triple for each in every for triple in self._triples(each))  # in full batches
        super().measure(every, by_segment)

    def values(self, translated: Translated) -> dict[str, list[float]]:
        return {next(iter(self.figures)): [each.score for each in self.judgements(translated)]}

    def judgements(self, translated: Translated) -> list[Judgement]:
        return [self._judged[triple] for triple in self._triples(translated)]

    def references(self, segments: Segments) -> list[str]:
        return segments.references

    def signature(self, segments: Segments) -> str:
        if not self.references(segments):
            return f"{self.model.signature}|refs:none"
        return self.model.signature + "|refs:first" * bool(segments.other_references)

    def close(self) -> None:
        self.model.close()

    @classmethod
    def _is_chosen(cls, settings: ScoringSettings) -> bool:
        return bool(getattr(settings, cls.model_flag) != getattr(ScoringSettings, cls.model_flag))

    def _triples(self, translated: Translated) -> Iterable[Triple]:
        segments = translated.segments
        references: Sequence[str | None] = self.references(segments) or [None] * segments.size
        return zip(segments.sources, translated.hypotheses, references, strict=True)
