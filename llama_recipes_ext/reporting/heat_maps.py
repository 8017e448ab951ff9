"""Grids of shaded numbers: scores and differences by source and target, and off-target output by language."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from llama_recipes_ext.languages.codes import find_regional, language_name
from llama_recipes_ext.reporting.tables import english_first
from llama_recipes_ext.scoring.comparison.bootstrap import Estimate
from llama_recipes_ext.scoring.comparison.paired import NO_LANGUAGE, Comparison, Result, all_strays
from llama_recipes_ext.scoring.metrics.registry import FIGURES

SHADES = 8  # the style sheet has this many steps of each colour
_DENSE = 12  # with more columns, cells are smaller and have fewer digits
_MOST_STRAY_LANGUAGES = 8


@dataclass(frozen=True)
class Square:
    text: str
    shade: str  # CSS classes
    tip: str


@dataclass(frozen=True)
class HeatMap:
    title: str
    corner: str
    rows: list[str]
    columns: list[str]
    cells: Mapping[tuple[str, str], Square]

    @property
    def dense(self) -> bool:
        return len(self.columns) > _DENSE


def score_maps(comparison: Comparison, figure: str) -> list[list[HeatMap]]:
    """Each system's scores and then the differences: for direct translation, and for pivoting if there is any."""
    rows = [row for row in comparison.rows if figure in row.estimates]
    parts = {"": [row for row in rows if row.group != "pivot"], ", pivoted": [r for r in rows if r.group == "pivot"]}
    everything = [estimate for row in rows for estimate in row.estimates[figure].values()]
    top = max(1, *(estimate.score for estimate in everything))
    widest = max(1, *(abs(estimate.difference or 0) for estimate in everything))
    baseline, *others = comparison.systems

    def score(estimate: Estimate, dense: bool) -> Square:
        colour = "rate" if FIGURES[figure].lower_is_better else "score"
        text = f"{estimate.score:.{0 if dense else 1}f}"
        return Square(text, _shade(colour, estimate.score / top), f"{estimate.score:.2f} ± {estimate.ci:.2f}")

    def difference(estimate: Estimate, dense: bool) -> Square:
        change = estimate.difference or 0
        text = f"{change:+.{0 if dense and abs(change) >= 9.95 else 1}f}"
        shade = _shade(verdict(figure, estimate), abs(change) / widest) + " sure" * estimate.significant
        return Square(text + "*" * (estimate.significant and not dense), shade, test_result(estimate))

    return [
        [_by_direction(system + how, part, figure, system, score) for system in comparison.systems]
        + [_by_direction(f"{system} − {baseline}{how}", part, figure, system, difference) for system in others]
        for how, part in parts.items()
        if part
    ]


def stray_maps(comparison: Comparison) -> list[HeatMap]:
    """For each system: of all its direct translations into a language, the share that came out in each other one."""
    rows = [row for row in comparison.rows if row.group != "pivot" and row.strays]
    totals = sum(all_strays(rows).values(), Counter[str]())
    common = [code for code, _ in totals.most_common(_MOST_STRAY_LANGUAGES)]
    columns = common + ["other"] * (len(totals) > len(common))
    into: dict[str, list[Result]] = {}
    for row in rows:
        into.setdefault(_sides(row)[1], []).append(row)
    maps = []
    for system in comparison.systems if totals else ():
        cells = {}
        for target, own in into.items():
            counts, segments = all_strays(own)[system], sum(row.segments for row in own)
            counts["other"] = counts.total() - sum(counts[code] for code in common)
            for code in filter(counts.get, columns):
                share, tip = counts[code] / segments, f"{counts[code]:,} of {segments:,}: {spoken_name(code)}"
                cells[target, code] = Square(f"{100 * share:.1f}", _shade("rate", share**0.5), tip)
        maps.append(HeatMap(system, "asked ↓\ngot →", sorted(into, key=english_first), columns, cells))
    return maps


def verdict(figure: str, estimate: Estimate) -> str:
    return "better" if ((estimate.difference or 0) < 0) == FIGURES[figure].lower_is_better else "worse"


def test_result(estimate: Estimate) -> str:
    low, high = estimate.difference_interval or (0, 0)
    return f"{estimate.difference:+.2f}, 95% interval {low:+.2f} to {high:+.2f}, p = {estimate.p_value:.4f}"


def spoken_name(code: str | None) -> str:
    """The identifier may also answer with a label that is no language's code."""
    if code in (None, NO_LANGUAGE):
        return "no words"
    return language_name(code) if code and find_regional(code) == code else str(code)


def _by_direction(
    title: str, rows: Sequence[Result], figure: str, system: str, cell: Callable[[Estimate, bool], Square]
) -> HeatMap:
    sources, targets = (sorted(set(side), key=english_first) for side in zip(*map(_sides, rows), strict=True))
    cells = {_sides(row): cell(row.estimates[figure][system], len(targets) > _DENSE) for row in rows}
    return HeatMap(title, "from ↓\nto →", sources, targets, cells)


def _sides(row: Result) -> tuple[str, str]:
    assert row.direction
    return row.direction.src, row.direction.tgt


def _shade(colour: str, share: float) -> str:
    return f"{colour} s{round(SHADES * min(max(share, 0), 1))}"
