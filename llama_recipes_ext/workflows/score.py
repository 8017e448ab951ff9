"""`xconst score`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from llama_recipes_ext.artifacts.evaluation_record import EvaluationRecord
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.scoring import ScoreSettings, ScoringSettings
from llama_recipes_ext.data.reading.testsets import TestSet, find_hypotheses, hypothesis_path, load_testset
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.regions import directions_meant, languages_of
from llama_recipes_ext.reporting.formats import as_terminal
from llama_recipes_ext.reporting.tables import REPORT_FILES, report_page, write_report
from llama_recipes_ext.scoring.provenance import check_same_testset
from llama_recipes_ext.scoring.report import Report
from llama_recipes_ext.scoring.scorer import Scorer

logger = logging.getLogger(__name__)
PIVOTED, GUARDED = "pivot", "guarded"  # folders inside a folder of translations


def score(settings: ScoreSettings) -> Report:
    folder, output = settings.hypotheses, settings.output_dir and OutputFolder(settings.output_dir, Work.SCORES)
    if output:
        output.check(*REPORT_FILES)
    record = EvaluationRecord.read(folder)
    settings = replace(settings, join_regions=settings.join_regions or record.joins_regions)
    found = [found_translations(place) for place in (folder, folder / PIVOTED, folder / GUARDED)]
    testset = _testset(settings, {direction for paths in found for direction in paths})
    check_same_testset(folder, record, testset, settings)
    hypotheses, pivoted, guarded = (read_translations(paths, testset, settings, record) for paths in found)
    with Scorer(settings) as scorer:
        report = scorer.report(testset, hypotheses, pivoted=pivoted, guarded=guarded, record=record)
    if output:
        with output.locked():
            write_report(report, output)
    print(as_terminal(report_page(report)))
    return report


def found_translations(folder: Path) -> dict[Direction, Path]:
    return find_hypotheses(folder) if folder.is_dir() else {}


def _testset(settings: ScoreSettings, translated: set[Direction]) -> TestSet:
    if not translated:
        raise XConstError(f"{settings.hypotheses} is not a folder with translations named like test.de-en.en.")
    if not settings.directions:
        return shared_directions(settings, translated)
    wanted = directions_meant(map(Direction.parse, settings.directions), languages_of(translated))
    testset = load_testset(settings.testset, wanted, settings.limit, settings)
    for direction in testset.segments.keys() - translated:
        raise XConstError(f"There are no {direction} translations: {hypothesis_path(settings.hypotheses, direction)}")
    return testset


def shared_directions(settings: ScoringSettings, translated: set[Direction]) -> TestSet:
    """One folder may hold translations of several test sets."""
    try:
        return load_testset(settings.testset, sorted(translated), settings.limit, settings)
    except XConstError:
        testset = load_testset(settings.testset, (), settings.limit, settings)
        named = ((name, rows) for rows in testset.segments.values() for name in (rows.direction, rows.stated))
        shared = {name: replace(rows, direction=name) for name, rows in named if name and name in translated}
        if not shared:
            raise
    others = ", ".join(map(str, sorted(translated - shared.keys())))
    logger.warning("Not scored, as %s does not have them among its directions: %s.", testset.name, others)
    return TestSet(testset.name, shared)


def read_translations(
    paths: Mapping[Direction, Path], testset: TestSet, settings: ScoringSettings, record: EvaluationRecord
) -> dict[Direction, list[str]]:
    encoding = "utf-8" if record.references else settings.encoding  # what evaluate wrote is UTF-8
    sizes = {way: len(segments.sources) for way, segments in testset.segments.items() if way in paths}
    return {direction: _lines(paths[direction], size, settings.limit, encoding) for direction, size in sizes.items()}


def _lines(path: Path, expected: int, limit: int | None, encoding: str) -> list[str]:
    lines = list(read_lines(path, encoding))
    # Editors add blank lines at the end. With --limit, the file may translate the whole test set.
    surplus = expected != limit and any(line.strip() for line in lines[expected:])
    if len(lines) < expected or surplus:
        advice = (
            f" If it translates only the first ones, give --limit {len(lines)}." if 0 < len(lines) < expected else ""
        )
        raise XConstError(f"{path} has {len(lines):,} lines, but the test set has {expected:,} segments.{advice}")
    return lines[:expected]
