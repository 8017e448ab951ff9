"""`xconst evaluate`: translate a test set, directly and through a pivot, and score it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import sentence_hashes
from llama_recipes_ext.artifacts.evaluation_record import EvaluationRecord
from llama_recipes_ext.artifacts.model_identity import fingerprint
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.sentence_hashes import count_seen
from llama_recipes_ext.config.scoring import EvaluateSettings
from llama_recipes_ext.data.reading.testsets import Segments, TestSet, load_testset
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.reporting.formats import as_terminal
from llama_recipes_ext.reporting.tables import report_page, write_report
from llama_recipes_ext.scoring import provenance
from llama_recipes_ext.scoring.report import Report
from llama_recipes_ext.scoring.scorer import Scorer
from llama_recipes_ext.translator.guard.faults import Fault
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.journal import journaled, reuse_keys
from llama_recipes_ext.translator.pivot import through_pivot
from llama_recipes_ext.translator.pool import Pool
from llama_recipes_ext.translator.requests import Answer, Request, Translation, translate_all, warn_of_untrained
from llama_recipes_ext.workflows.evaluate.folder import JOURNAL, PLACES, Translations, choose_folder, is_inside
from llama_recipes_ext.workflows.score.translations import GUARDED, PIVOTED

logger = logging.getLogger(__name__)
Hypotheses = dict[Direction, list[str]]
Faults = Counter[Fault | None]


def evaluate(settings: EvaluateSettings) -> None:
    print(as_terminal(report_page(translate_and_score(settings))))


def translate_and_score(settings: EvaluateSettings) -> Report:
    """The report of the directions that were asked for. The folder's also has those that it held before."""
    source = ModelSource.of(settings)
    asked = load_testset(settings.testset, settings.directions, settings.limit, settings, source.languages)
    warn_of_untrained((direction.tgt for direction in _prompted(asked, source).values()), source.trained_directions)
    systems, pivot = reuse_keys(source, settings, settings), _pivot(settings, source)
    record = _record(settings, source, identity=files.digest([systems[0], settings.limit, pivot]))
    folder = choose_folder(settings, source, asked, record)
    record = replace(record, of_parent=is_inside(source, folder.path), **_measured_on(folder.testset, source))
    with Scorer(settings) as scorer, folder.translations.locked():
        scorer.check(folder.testset)
        pool = Pool(source, settings, settings, settings.devices)
        with closing(pool), journaled(pool.answer, folder.translations.claim(JOURNAL), systems) as answer:
            guarded = {*folder.guarded_directions(record), *(asked.segments if settings.guard else ())}
            guard = Guard.of(source, settings.guard_model).around if guarded else None
            faults: Faults = Counter()
            translations = _translate_all(
                partial(_counting, answer, faults), guard, folder.testset, source, pivot, guarded
            )
        folder.save(record, translations)
        report = _report(scorer, folder.testset, translations, record, faults)
        write_report(report, folder.scores)
        if folder.testset.segments.keys() != asked.segments.keys():
            report = _report(scorer, asked, translations, record, faults)
    logger.info(f"Translations and scores are in {folder.path}.")
    return report


def _pivot(settings: EvaluateSettings, source: ModelSource) -> str | None:
    """None if the run has never seen that language."""
    pivot = settings.pivot and source.language(settings.pivot)
    return None if source.languages and pivot not in source.languages else pivot


def _prompted(testset: TestSet, source: ModelSource) -> dict[Direction, Direction]:
    """What the model is asked for in each direction, since it may have more regions than the test set, or fewer."""
    return {direction: source.direction(each.stated or direction) for direction, each in testset.segments.items()}


def _translate_all(
    answer: Answer,
    guard: Callable[[Answer], Answer] | None,
    testset: TestSet,
    source: ModelSource,
    pivot: str | None,
    guarded: set[Direction],
) -> Translations:
    prompted, trained = _prompted(testset, source), source.trained_directions or ()
    every = [(segments, prompted[direction]) for direction, segments in testset.segments.items()]
    zero_shot = [(segments, way) for segments, way in every if way not in trained]
    indirect = [(segments, way) for segments, way in zero_shot if pivot and pivot not in (way.src, way.tgt)]
    checked = [(segments, way) for segments, way in every if segments.direction in guarded]
    return {
        "": _translate(answer, every, ""),
        PIVOTED: _translate(answer, indirect, f" through {pivot}", pivot),
        GUARDED: _translate(guard(answer), checked, " guarded") if guard else {},
    }


def _counting(answer: Answer, faults: Faults, requests: Sequence[Request]) -> Iterator[tuple[int, Translation]]:
    for index, translation in answer(requests):
        faults[translation.fault] += 1
        yield index, translation


def _report(
    scorer: Scorer, testset: TestSet, translations: Translations, record: EvaluationRecord, faults: Faults
) -> Report:
    direct, pivoted, guarded = (
        {direction: lines for direction, lines in translations[place].items() if direction in testset.segments}
        for place in PLACES
    )
    report = scorer.report(testset, direct, pivoted=pivoted, guarded=guarded, record=record)
    note = f"The server refused {faults['refused']:,} of {faults.total():,} requests, which count as empty lines."
    return replace(report, notes=(note, *report.notes)) if faults["refused"] else report


def _translate(
    answer: Answer, directions: list[tuple[Segments, Direction]], kind: str, pivot: str | None = None
) -> Hypotheses:
    """All directions in one call, so that batches stay full from one to the next."""
    requests = [
        Request(text, prompted, f"{segments.direction}{kind}, line {number}")
        for segments, prompted in directions
        for number, text in enumerate(segments.sources, 1)
    ]
    translations = through_pivot(partial(translate_all, answer), requests, pivot)
    for fault, count in Counter(filter(None, (translation.fault for translation in translations))).items():
        first = next(request for request, each in zip(requests, translations, strict=True) if each.fault == fault)
        advice = " (see --max_new_tokens)" if fault == "cut" else ""
        logger.warning(f"{fault}{advice}: {count:,} of {len(requests):,} translations, first at {first.place}.")
    texts = (translation.text for translation in translations)
    return {segments.direction: list(islice(texts, len(segments.sources))) for segments, _ in directions}


def _record(settings: EvaluateSettings, source: ModelSource, identity: str) -> EvaluationRecord:
    return EvaluationRecord(
        identity=identity,
        model=fingerprint(source),
        about=_about(settings, source),
        scoring=provenance.provenance(settings),
    )


def _measured_on(testset: TestSet, source: ModelSource) -> dict[str, Any]:
    seen, every = sentence_hashes.read(source.folder), testset.segments.items()
    return {
        "trained": _trained(testset, source),
        "overlap": {way: count_seen(seen, each.sources, each.references) for way, each in every if len(seen)},
        "references": {way: provenance.fingerprint(each) for way, each in every},
    }


def _trained(testset: TestSet, source: ModelSource) -> list[Direction] | None:
    """Under the test set's names, where those differ from the model's."""
    if (trained := source.trained_directions) is None:
        return None
    prompted = _prompted(testset, source)
    return sorted(each for each in {*trained, *prompted} if prompted.get(each, each) in trained)


def _about(settings: EvaluateSettings, source: ModelSource) -> dict[str, Any]:
    about = {"model": settings.model, "prompt_type": settings.prompt_type or source.prompt_type}
    chosen = ["base_model", "beam_size", "max_new_tokens", "dtype", "quantization", "limit", "pivot"]
    if source.run and source.run.settings.get("architecture"):
        del about["prompt_type"]
    if source.revision:
        about["revision"] = source.revision
    if source.endpoint:
        about["endpoint"] = source.endpoint.address
        chosen.remove("beam_size")
    return about | {name: getattr(settings, name) for name in chosen if getattr(settings, name)}
