"""Several systems on one test set: scores with their significance, and where the off-target output went."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.scoring.comparison import bootstrap
from llama_recipes_ext.scoring.comparison.bootstrap import Estimate
from llama_recipes_ext.scoring.metrics.base import Floats, Translated
from llama_recipes_ext.scoring.metrics.registry import FIGURES, KIND_OF_FIGURE
from llama_recipes_ext.scoring.report import FORMAT_VERSION

NO_LANGUAGE = "none"
Outputs = Mapping[str, Translated]  # one direction's, by system
Estimates = dict[str, dict[str, Estimate]]  # by figure, then by system
_Resampled = dict[str, dict[str, Floats]]


@dataclass(frozen=True)
class Result:
    """One direction, or the average of several."""

    name: str
    group: str
    segments: int
    estimates: Estimates
    strays: dict[str, Counter[str]]  # by system: how many off-target outputs each language got
    direction: Direction | None = None

    def to_json(self) -> dict[str, Any]:
        figures = {
            figure: {system: _without_none(asdict(estimate)) for system, estimate in estimates.items()}
            for figure, estimates in self.estimates.items()
        }
        strays = {system: dict(counts.most_common()) for system, counts in self.strays.items()}
        return {"group": self.group, "segments": self.segments, **figures, "off_target_languages": strays}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    testset: str
    systems: list[str]  # the baseline first
    rows: list[Result]
    averages: list[Result]
    resamples: int
    signatures: dict[str, dict[Direction, str]]
    notes: list[str]

    @property
    def figures(self) -> list[str]:
        """Those in which systems can differ."""
        present = {figure for row in self.averages for figure in row.estimates}
        return [figure for figure in FIGURES if figure in present and FIGURES[figure].of_the_system]

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "testset": self.testset,
            "baseline": self.systems[0],
            "systems": self.systems,
            "bootstrap": {"resamples": self.resamples, "seed": bootstrap.SEED},
            "directions": {row.name: row.to_json() for row in self.rows if row.group != "pivot"},
            "pivot": {row.name: row.to_json() for row in self.rows if row.group == "pivot"},
            "averages": {row.group: row.to_json() for row in self.averages},
            "signatures": {
                metric: {str(direction): text for direction, text in signatures.items()}
                for metric, signatures in self.signatures.items()
            },
            "notes": self.notes,
        }


def paired_rows(groups: Mapping[str, Mapping[Direction, Outputs]], resamples: int) -> tuple[list[Result], list[Result]]:
    """A row for each direction, and one for each group's average."""
    tested: list[tuple[Result, _Resampled]] = []
    for group, directions in groups.items():
        for direction, outputs in directions.items():
            first, scores = next(iter(outputs.values())), _resampled(outputs, resamples)
            strays = {
                system: Counter(code or NO_LANGUAGE for code in output.strays.values())
                for system, output in outputs.items()
                if "off_target" in output.statistics
            }
            row = Result(str(direction), group, len(first.hypotheses), _estimates(scores), strays, direction)
            tested.append((row, scores))
    members = {group: [each for each in tested if each[0].group == group] for group in groups}
    if {"supervised", "zero_shot"} <= groups.keys():
        members["all"] = members["supervised"] + members["zero_shot"]
    return [row for row, _ in tested], [_average(group, each) for group, each in members.items()]


def _resampled(outputs: Outputs, resamples: int) -> _Resampled:
    scores: _Resampled = {}
    for system, output in outputs.items():
        for figure, rows in output.statistics.items():
            sums = bootstrap.resampled_sums(rows, resamples)
            scores.setdefault(figure, {})[system] = KIND_OF_FIGURE[figure].scores(sums, output.language)
    return scores


def _estimates(scores: _Resampled) -> Estimates:
    estimates: Estimates = {}
    for figure, systems in scores.items():
        baseline = next(iter(systems.values()))
        estimates[figure] = {
            system: bootstrap.estimate(each, None if each is baseline else baseline) for system, each in systems.items()
        }
    return estimates


def _average(group: str, members: Collection[tuple[Result, _Resampled]]) -> Result:
    means: _Resampled = {}
    for figure in FIGURES:
        if present := [scores[figure] for _, scores in members if figure in scores]:
            means[figure] = {system: np.mean([each[system] for each in present], axis=0) for system in present[0]}
    rows = [row for row, _ in members]
    return Result(
        f"average of {len(rows)}", group, sum(row.segments for row in rows), _estimates(means), all_strays(rows)
    )


def all_strays(rows: Iterable[Result]) -> dict[str, Counter[str]]:
    total: dict[str, Counter[str]] = {}
    for row in rows:
        for system, counts in row.strays.items():
            total.setdefault(system, Counter()).update(counts)
    return total


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
