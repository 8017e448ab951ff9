"""Lining several systems' translations up on the segments that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from llama_recipes_ext.config.analysis import CompareSettings
from llama_recipes_ext.data.reading.testsets import TestSet, load_testset
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.regions import directions_meant, languages_of
from llama_recipes_ext.scoring.metrics.base import Translated
from llama_recipes_ext.scoring.provenance import check_same_testset
from llama_recipes_ext.scoring.scorer import TRAINING_UNKNOWN, english_centric
from llama_recipes_ext.workflows.compare.systems import Evaluation
from llama_recipes_ext.workflows.score.translations import read_translations, shared_directions

Systems = Mapping[str, Evaluation]
_Table = dict[Direction, dict[str, Translated]]


@dataclass
class SharedSegments:
    testsets: list[str] = field(default_factory=list)
    direct: _Table = field(default_factory=dict)
    pivoted: _Table = field(default_factory=dict)
    supervised: set[Direction] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    @property
    def groups(self) -> dict[str, _Table]:
        groups: dict[str, _Table] = {"supervised": {}, "zero_shot": {}, "pivot": self.pivoted}
        for direction, outputs in self.direct.items():
            groups["supervised" if direction in self.supervised else "zero_shot"][direction] = outputs
        return {name: dict(sorted(group.items())) for name, group in groups.items() if group}

    def add(self, systems: Systems, settings: CompareSettings) -> None:
        """Add one test set, from each system's evaluation on it."""
        settings = as_evaluated(settings, systems)
        directions = self._directions(systems, settings)
        limit = self._limit(systems, settings.limit)
        settings = replace(settings, limit=limit)
        testset = _load(settings, directions)
        for evaluation in systems.values():
            _check_same_testset(evaluation, testset, settings)
        if repeated := testset.segments.keys() & self.direct.keys():
            names = ", ".join([*self.testsets, testset.name])
            raise XConstError(f"More than one of {names} has {min(repeated)}. Choose one with --testset.")
        self.testsets.append(testset.name)
        self.direct |= _outputs(systems, testset, settings, pivoted=False)
        self.pivoted |= _outputs(systems, testset, settings, pivoted=True)
        self._classify(systems, set(testset.segments))

    def _directions(self, systems: Systems, settings: CompareSettings) -> set[Direction]:
        offers = [set(each.direct) for each in systems.values()]
        shared = set.intersection(*offers)
        wanted = set(directions_meant(map(Direction.parse, settings.directions), languages_of(shared)))
        for evaluation in systems.values():
            if missing := wanted - evaluation.direct.keys():
                raise XConstError(f"{evaluation.folder} has no {min(missing)} translations.")
        if not shared:
            folders = " and ".join(str(each.folder) for each in systems.values())
            raise XConstError(f"{folders} have no direction in common.")
        if not wanted and (others := set.union(*offers) - shared):
            self.notes.append(f"Left out, as not every system translated them: {_listed(others)}.")
        pivots = [each.pivoted.keys() & (wanted or shared) for each in systems.values()]
        if others := set.union(*pivots) - set.intersection(*pivots):
            self.notes.append(f"Pivoted translations are left out where not every system has them: {_listed(others)}.")
        return wanted or shared

    def _limit(self, systems: Systems, asked: int | None) -> int | None:
        limit = min(filter(None, [asked, *(each.limit for each in systems.values())]), default=None)
        if limit != asked and (asked or any(each.limit != limit for each in systems.values())):
            shortest = next(label for label, each in systems.items() if each.limit == limit)
            self.notes.append(f"Only the first {limit:,} segments of each direction count: {shortest} has no more.")
        return limit

    def _classify(self, systems: Systems, directions: set[Direction]) -> None:
        lists = {label: each.record.trained for label, each in systems.items()}
        known = {label: directions & set(own) for label, own in lists.items() if own is not None}
        if not known:
            self.notes.append(TRAINING_UNKNOWN)
        model, trained = next(iter(known.items()), (None, set(english_centric(directions))))
        self.supervised |= trained
        for label, own in known.items():
            if own != trained:
                self.notes.append(
                    f"Supervised means what {model} trained on. For {label} that differs in {_listed(own ^ trained)}."
                )
        for label, evaluation in systems.items():
            if seen := sum(evaluation.record.overlap.get(direction, 0) for direction in directions):
                self.notes.append(f"{label} trained on {seen:,} of its test segments, which inflates its scores.")


def as_evaluated(settings: CompareSettings, systems: Systems) -> CompareSettings:
    """Flags that were not given take the values that the first system to record them was evaluated with."""
    records = [each.record for each in systems.values() if each.record.scoring]
    recorded: dict[str, Any] = records[0].scoring | {"join_regions": records[0].joins_regions} if records else {}
    unset = {each.name for each in fields(settings) if getattr(settings, each.name) == each.default}
    settings = replace(settings, **{name: value for name, value in recorded.items() if name in unset - {"limit"}})
    if not settings.testset:
        folder = next(iter(systems.values())).folder
        raise XConstError(f"{folder} does not record where its test set is. Give --testset.")
    return settings


def _load(settings: CompareSettings, directions: set[Direction]) -> TestSet:
    if settings.directions:
        return load_testset(settings.testset, sorted(directions), settings.limit, settings)
    return shared_directions(settings, directions)


def _check_same_testset(evaluation: Evaluation, testset: TestSet, settings: CompareSettings) -> None:
    check_same_testset(evaluation.folder, evaluation.record, testset, settings)
    if not evaluation.record.references and evaluation.testset not in (None, testset.name):
        raise XConstError(
            f"{evaluation.folder} was evaluated on {evaluation.testset}, and not on {testset.name}. "
            "Evaluate every system on one test set."
        )


def _outputs(systems: Systems, testset: TestSet, settings: CompareSettings, pivoted: bool) -> _Table:
    lines = {
        label: read_translations(each.pivoted if pivoted else each.direct, testset, settings, each.record)
        for label, each in systems.items()
    }
    return {
        direction: {label: Translated(segments, own[direction]) for label, own in lines.items()}
        for direction, segments in testset.segments.items()
        if all(direction in own for own in lines.values())
    }


def _listed(directions: set[Direction]) -> str:
    names = [str(direction) for direction in sorted(directions)]
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
