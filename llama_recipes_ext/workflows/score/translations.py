"""Files of translations, and the part of a test set that they answer."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from llama_recipes_ext.artifacts.evaluation_record import EvaluationRecord
from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.reading.testsets import TestSet, find_hypotheses, load_testset
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction

logger = logging.getLogger(__name__)
PIVOTED, GUARDED = "pivot", "guarded"  # folders inside a folder of translations


def found_translations(folder: Path) -> dict[Direction, Path]:
    return find_hypotheses(folder) if folder.is_dir() else {}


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
    sizes = {way: segments.size for way, segments in testset.segments.items() if way in paths}
    return {direction: lines_of(paths[direction], size, settings.limit, encoding) for direction, size in sizes.items()}


def lines_of(path: Path, expected: int, limit: int | None, encoding: str) -> list[str]:
    lines = list(read_lines(path, encoding))
    # Editors add blank lines at the end. With --limit, the file may translate the whole test set.
    surplus = expected != limit and any(line.strip() for line in lines[expected:])
    if len(lines) < expected or surplus:
        advice = (
            f" If it translates only the first ones, give --limit {len(lines)}." if 0 < len(lines) < expected else ""
        )
        raise XConstError(f"{path} has {len(lines):,} lines, but the test set has {expected:,} segments.{advice}")
    return lines[:expected]
