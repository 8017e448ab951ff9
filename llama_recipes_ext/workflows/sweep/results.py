"""Cells' scores, and the paper's, averaged over the groups of directions that a table asks for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.tables.delimited import numbered_cells
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.regions import languages_of
from llama_recipes_ext.reporting.tables import GROUP_NAMES
from llama_recipes_ext.scoring.metrics.registry import FIGURES
from llama_recipes_ext.scoring.report import Scores
from llama_recipes_ext.workflows.sweep.cells import Labels, matches
from llama_recipes_ext.workflows.sweep.outcomes import Outcome

DIRECT = ("supervised", "zero_shot")


class Entry(NamedTuple):
    kind: str
    direction: Direction
    scores: Scores


def entries(outcome: Outcome, group: str) -> list[Entry]:
    """A group is kinds, direction patterns or both, as in `zero_shot es-* *-es`. Without a kind it is direct output."""
    kinds = [word for word in group.split() if word in GROUP_NAMES] or DIRECT
    patterns = [word for word in group.split() if word not in kinds] or ["*-*"]
    among = languages_of(Direction.parse(name) for report in outcome.reports for name in report["directions"])
    return [
        Entry(kind, direction, report["directions" if kind in DIRECT else kind.partition("_")[0]][name])
        for report in outcome.reports
        for kind in kinds
        for name in report["groups"].get(kind, ())
        if (direction := Direction.parse(name)) and any(matches(direction, pattern, among) for pattern in patterns)
    ]


def means(outcomes: Iterable[Outcome], group: str, metric: str) -> list[float]:
    """One for each cell that has the group."""
    columns = ([entry.scores[metric] for entry in entries(each, group) if metric in entry.scores] for each in outcomes)
    return [fmean(column) for column in columns if column]


class Published:
    """A CSV file with a column for each axis, then `group` (a table's name for it, or a direction), then metrics."""

    def __init__(self, path: Path | None, axes: Sequence[str], changed: Collection[str]) -> None:
        """A cell with a `changed` label no longer has the published set-up."""
        self.axes, self.changed = axes, set(changed)
        self._rows = dict(_published_rows(path, [*map(str.casefold, axes), "group"])) if path else {}

    def scores(self, labels: Labels, group: str) -> Scores:
        key = (*(labels[axis] for axis in self.axes), group)
        return self._rows.get(key, {}) if self.changed.isdisjoint(labels.values()) else {}


def _published_rows(path: Path, keys: list[str]) -> Iterator[tuple[tuple[str, ...], Scores]]:
    def is_header(cells: Sequence[str]) -> bool:
        return set(keys) <= {cell.strip().casefold() for cell in cells}

    header = None
    for number, row in numbered_cells(path, True, ReadingSettings(), lambda rows: any(map(is_header, rows))):
        cells = [cell.strip() for cell in row]
        if is_header(cells):
            header = list(map(str.casefold, cells))
        elif header and any(cells):
            named = defaultdict(str, zip(header, cells, strict=False))
            try:
                scores = {name: float(named[name].replace(",", ".")) for name in FIGURES if named[name]}
            except ValueError as error:
                raise XConstError(f"{path}, line {number}: {error}.") from None
            yield tuple(named[key] for key in keys), scores
    if header is None:
        raise XConstError(f"{path} has no header with the columns {', '.join(keys)}.")
