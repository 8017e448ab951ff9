"""Scoring one file of translations, against a test set or against files of references and sources."""

from pathlib import Path

from llama_recipes_ext.config.scoring import ScoreSettings
from llama_recipes_ext.data.reading.grouping import named_direction
from llama_recipes_ext.data.reading.names import split_language
from llama_recipes_ext.data.reading.testsets import Segments, TestSet, load_testset
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, find_regional, same_language
from llama_recipes_ext.scoring.metrics.base import Side
from llama_recipes_ext.scoring.report import Report
from llama_recipes_ext.scoring.scorer import Scorer
from llama_recipes_ext.workflows.score.translations import lines_of


def report_on(settings: ScoreSettings) -> Report:
    given = [*settings.references, *filter(None, [settings.sources])]
    for path in (path for path in (settings.hypotheses, *given) if not path.is_file()):
        raise XConstError(f"There is no file {path}." + " A folder needs --testset." * path.is_dir())
    direction = _direction(settings, given)
    if settings.testset:
        testset = load_testset(settings.testset, [direction], settings.limit, settings)
    else:
        testset = TestSet(given[0].name, {direction: _segments(settings, direction, given)})
    ((direction, segments),) = testset.segments.items()
    hypotheses = lines_of(settings.hypotheses, segments.size, settings.limit, settings.encoding)
    lacking: Side | None = "references" if not segments.references else None if segments.sources else "sources"
    with Scorer(settings, lacking=lacking) as scorer:
        return scorer.report(testset, {direction: hypotheses})


def _direction(settings: ScoreSettings, given: list[Path]) -> Direction:
    """The flag's, or the one that the files' names agree on."""
    found = set(map(Direction.parse, settings.directions))
    found = found or set(filter(None, map(named_direction, [settings.hypotheses, *given])))
    src, tgt = _language(settings.sources), _language(settings.hypotheses, *settings.references)
    if not settings.directions and tgt:
        found = {each for each in found if same_language(each.tgt, tgt)}
        found = found or ({Direction(src, tgt)} if src and not same_language(src, tgt) else set())
    if len(found) != 1:
        raise XConstError(f"Give the one direction that {settings.hypotheses} translates, as in --directions en-de.")
    return found.pop()


def _language(*paths: Path | None) -> str | None:
    named = (split[0] for path in paths if path and (split := split_language(path)))
    return next((find_regional(code) for code in named if code not in ("src", "tgt")), None)


def _segments(settings: ScoreSettings, direction: Direction, given: list[Path]) -> Segments:
    """The longest file says how many there are, without any blank lines that an editor added at its end."""
    texts = ([line.strip() for line in read_lines(path, settings.encoding)] for path in given)
    size = max(max((number for number, line in enumerate(lines, 1) if line), default=0) for lines in texts)
    if not size:
        raise XConstError(f"{given[0]} holds no text.")
    size = min(size, settings.limit or size)
    columns = [lines_of(path, size, settings.limit, settings.encoding) for path in given]
    sources = columns.pop() if settings.sources else []
    return Segments(direction, sources, columns[0] if columns else [], other_references=columns[1:])
