"""Translations in, a report out."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Self

from llama_recipes_ext.artifacts.evaluation_record import EvaluationRecord
from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.reading.testsets import TestSet
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.base import Metric, Side, Translated
from llama_recipes_ext.scoring.metrics.registry import KIND_OF_FIGURE, KINDS
from llama_recipes_ext.scoring.report import Report, Scores

logger = logging.getLogger(__name__)
Translations = Mapping[Direction, Sequence[str]]
TRAINING_UNKNOWN = "The training directions are not known: those to or from English are assumed to be supervised."
_NOTHING_KNOWN = EvaluationRecord()


class Scorer:
    """Construction loads every model that scoring needs, so build it before decoding. Use it in a `with` block."""

    def __init__(
        self, settings: ScoringSettings, by_default: Collection[str] = (), lacking: Side | None = None
    ) -> None:
        wanted = _wanted(settings, by_default, lacking)
        self._metrics: dict[str, Metric] = {}
        self._left_out: list[str] = []
        with ExitStack() as opened:
            cache = opened.enter_context(closing(ScoreCache()))
            for name in wanted:
                try:
                    self._metrics[name] = opened.enter_context(closing(KINDS[name](settings, cache)))
                except XConstError as error:
                    if settings.metrics or KINDS[name].is_configured(settings):
                        raise
                    self._left_out.append(f"The {name} metric is left out. {error}")
                    logger.warning(self._left_out[-1])
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def check(self, testset: TestSet) -> None:
        """What a language needs, such as its tokenizer, must not be found missing after the decoding."""
        self.signatures([Translated(segments, []) for segments in testset.segments.values()])

    def report(
        self,
        testset: TestSet,
        hypotheses: Translations,
        *,
        pivoted: Translations | None = None,
        guarded: Translations | None = None,
        record: EvaluationRecord = _NOTHING_KNOWN,
    ) -> Report:
        """`record` is what is known of the model behind the translations."""
        direct, indirect, checked = (_aligned(testset, each or {}) for each in (hypotheses, pivoted, guarded))
        every = [*direct.values(), *indirect.values(), *checked.values()]
        self.measure(every, by_segment=False)
        scored = sorted({*direct, *indirect, *checked})
        trained = english_centric(scored) if record.trained is None else record.trained
        return Report(
            testset=testset.name,
            directions=_scores(direct),
            pivoted=_scores(indirect),
            guarded=_scores(checked),
            supervised=frozenset(trained).intersection(scored),
            segments={direction: testset.segments[direction].size for direction in scored},
            signatures=self.signatures(every),
            overlap={direction: record.overlap[direction] for direction in scored if direction in record.overlap},
            notes=(*self.notes(every), *([TRAINING_UNKNOWN] if record.trained is None else [])),
            about=record.about,
        )

    def measure(self, every: Sequence[Translated], by_segment: bool) -> None:
        for metric in self._metrics.values():
            metric.measure(every, by_segment)

    def notes(self, every: Sequence[Translated]) -> list[str]:
        own = (note for metric in self._metrics.values() for note in metric.notes(every))
        return [*self._left_out, *dict.fromkeys(own)]

    def signatures(self, every: Sequence[Translated]) -> dict[str, dict[Direction, str]]:
        by_direction = sorted({each.segments.direction: each.segments for each in every}.items())
        found = {
            name: {direction: text for direction, segments in by_direction if (text := metric.signature(segments))}
            for name, metric in self._metrics.items()
        }
        return {name: own for name, own in found.items() if own}


def _wanted(settings: ScoringSettings, by_default: Collection[str], lacking: Side | None) -> list[str]:
    """In the order of a report. Without references, a model that reads none stands in for the usual metrics."""
    possible = [name for name, kind in KINDS.items() if lacking not in kind.needs(settings)]
    for name in (name for name in settings.metrics if name not in possible):
        raise XConstError(f"The {name} metric needs --{lacking}.")
    usual = {*by_default} or {name for name, kind in KINDS.items() if kind.by_default}
    chosen = {name for name in possible if KINDS[name].is_configured(settings)}
    if lacking == "references" and not any(issubclass(KINDS[name], KINDS["comet"]) for name in chosen):
        usual.add("kiwi")
    return [name for name in possible if name in (settings.metrics or usual | chosen) or KINDS[name].always]


def english_centric(directions: Iterable[Direction]) -> list[Direction]:
    return [direction for direction in directions if direction.has_english]


def _aligned(testset: TestSet, translations: Translations) -> dict[Direction, Translated]:
    for direction, lines in translations.items():
        if direction not in testset.segments:
            raise XConstError(f"{testset.name} has no direction {direction}.")
        expected = testset.segments[direction].size
        if not lines or len(lines) != expected:
            raise XConstError(f"{direction} has {len(lines):,} translations for {expected:,} segments.")
    return {way: Translated(testset.segments[way], translations[way]) for way in sorted(translations)}


def _scores(directions: Mapping[Direction, Translated]) -> dict[Direction, Scores]:
    return {
        direction: {
            figure: float(KIND_OF_FIGURE[figure].scores(rows.sum(axis=0, keepdims=True), direction.tgt)[0])
            for figure, rows in translated.statistics.items()
        }
        for direction, translated in directions.items()
    }
