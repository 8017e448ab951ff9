"""What a metric is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.reading.testsets import Segments
from llama_recipes_ext.scoring.cache import ScoreCache

Floats = NDArray[np.float64]
Side = Literal["sources", "references"]


@dataclass(frozen=True)
class Figure:
    """A column of a report. It runs from 0 to 100."""

    heading: str
    lower_is_better: bool = False
    of_the_system: bool = True  # or else it describes the test set, and is the same for every system


@dataclass(frozen=True)
class Translated:
    """One direction's translations, and what has been measured of them."""

    segments: Segments
    hypotheses: Sequence[str]
    # By figure: [rows, columns]. Rows add up, so any sample of them can be scored.
    statistics: dict[str, Floats] = field(default_factory=dict)
    strays: dict[int, str | None] = field(default_factory=dict)  # the language of each off-target segment

    @property
    def language(self) -> str:
        return self.segments.direction.tgt


class Metric:
    """A mean over segments needs only `figures` and `values`. Construction loads any model, or raises XConstError."""

    figures: ClassVar[dict[str, Figure]]  # by their keys in scores.json; the first has the metric's name
    by_default: ClassVar[bool] = True
    always: ClassVar[bool] = False  # also when --metrics leaves it out
    reads: ClassVar[tuple[Side, ...]] = ("sources", "references")

    def __init__(self, settings: ScoringSettings, cache: ScoreCache) -> None:
        self.cache = cache

    @classmethod
    def is_configured(cls, settings: ScoringSettings) -> bool:
        """Whether a flag of its own was given. Then it is computed by default, and must be had."""
        return False

    @classmethod
    def needs(cls, settings: ScoringSettings) -> tuple[Side, ...]:
        return cls.reads

    def values(self, translated: Translated) -> Mapping[str, Sequence[float]]:
        """By figure, a value from 0 to 1 for each segment."""
        raise NotImplementedError

    def measure(self, every: Sequence[Translated], by_segment: bool) -> None:
        """Fill in `statistics`. Unless `by_segment`, a row may sum up many segments."""
        for translated in every:
            for figure, values in self.values(translated).items():
                translated.statistics[figure] = np.column_stack([values, np.ones(len(values))])

    @classmethod
    def scores(cls, sums: Floats, language: str) -> Floats:
        """The score of each row of summed statistics."""
        return 100 * sums[:, 0] / sums[:, 1]

    def signature(self, segments: Segments) -> str | None:
        return None

    def notes(self, every: Sequence[Translated]) -> list[str]:
        return []

    def close(self) -> None:
        pass


class Accuracy(Metric):
    """The share of demands that are met. A direction that makes none has no figure."""

    by_default = False
    reads = ("sources",)

    def met(self, translated: Translated) -> list[list[bool]]:
        """For each demand of each segment, whether its translation meets it."""
        raise NotImplementedError

    def measure(self, every: Sequence[Translated], by_segment: bool) -> None:
        (figure,) = self.figures
        for translated in every:
            if any(met := self.met(translated)):
                translated.statistics[figure] = np.array([(sum(own), len(own)) for own in met], float)

    @classmethod
    def scores(cls, sums: Floats, language: str) -> Floats:
        """A resample may hold no demand, and then fails none."""
        return 100 * np.divide(sums[:, 0], sums[:, 1], out=np.ones(len(sums)), where=sums[:, 1] > 0)
