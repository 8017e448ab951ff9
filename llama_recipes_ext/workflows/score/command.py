"""`xconst score`."""

from dataclasses import replace

from llama_recipes_ext.artifacts.evaluation_record import EvaluationRecord
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.scoring import ScoreSettings
from llama_recipes_ext.data.reading.testsets import TestSet, hypothesis_path, load_testset
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.regions import directions_meant, languages_of
from llama_recipes_ext.reporting.formats import as_terminal
from llama_recipes_ext.reporting.tables import REPORT_FILES, report_page, write_report
from llama_recipes_ext.scoring.provenance import check_same_testset
from llama_recipes_ext.scoring.report import Report
from llama_recipes_ext.scoring.scorer import Scorer
from llama_recipes_ext.workflows.score import single_files
from llama_recipes_ext.workflows.score.translations import (
    GUARDED,
    PIVOTED,
    found_translations,
    read_translations,
    shared_directions,
)


def score(settings: ScoreSettings) -> Report:
    output = settings.output_dir and OutputFolder(settings.output_dir, Work.SCORES)
    if output:
        output.check(*REPORT_FILES)
    is_one_file = settings.hypotheses.is_file() or not settings.testset
    report = single_files.report_on(settings) if is_one_file else _report_on_folder(settings)
    if output:
        with output.locked():
            write_report(report, output)
    print(as_terminal(report_page(report)))
    return report


def _report_on_folder(settings: ScoreSettings) -> Report:
    folder = settings.hypotheses
    record = EvaluationRecord.read(folder)
    settings = replace(settings, join_regions=settings.join_regions or record.joins_regions)
    found = [found_translations(place) for place in (folder, folder / PIVOTED, folder / GUARDED)]
    testset = _testset(settings, {direction for paths in found for direction in paths})
    check_same_testset(folder, record, testset, settings)
    hypotheses, pivoted, guarded = (read_translations(paths, testset, settings, record) for paths in found)
    with Scorer(settings) as scorer:
        return scorer.report(testset, hypotheses, pivoted=pivoted, guarded=guarded, record=record)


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
