"""`xconst distill`: a teacher translates source text, and a student trains on what it got right."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import plans
from llama_recipes_ext.artifacts.digests import file_digest
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.artifacts.stored import REMOVE_AND_REPEAT, stored_json
from llama_recipes_ext.artifacts.version1 import digests as version1
from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.config.two_stage import DistillSettings
from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.data.formats.records.writing import directed_record, write_records
from llama_recipes_ext.data.reading.corpus import Corpus, Pair
from llama_recipes_ext.data.tokens import samples
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, same_language, without_region
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.languages.regions import Naming
from llama_recipes_ext.training.distributed.ranks import Ranks, join
from llama_recipes_ext.translator.guard.learning import learnable
from llama_recipes_ext.translator.journal import identity
from llama_recipes_ext.translator.pool import Pool
from llama_recipes_ext.translator.requests import warn_of_untrained
from llama_recipes_ext.workflows.distill.parts import CORPUS, REJECTS, WORK, PartStore, parts_of
from llama_recipes_ext.workflows.distill.source_text import SentenceStore, SourceText
from llama_recipes_ext.workflows.finetune import run_folder
from llama_recipes_ext.workflows.finetune.command import finetune
from llama_recipes_ext.workflows.finetune.preflight import preflight
from llama_recipes_ext.workflows.inputs import input_files
from llama_recipes_ext.workflows.made_pairs import KEPT, outcomes_table

logger = logging.getLogger(__name__)
_FOLDER, _PLAN, _REPORT, _VALIDATION = "distillation", "plan.json", "report.json", "validation.jsonl"
_SIZES, _IDENTIFIER = f"{WORK}/sizes.json", f"{WORK}/identifier.bin"
_TEACHER = "the teacher or its decoding"
Counts = dict[str, dict[str, int]]  # by direction, then by outcome


def distill(settings: DistillSettings) -> None:
    teacher, folder = ModelSource.of(settings.teacher), settings.output_dir / _FOLDER
    text = SourceText(settings.student(), teacher)
    with join() as ranks, ExitStack() as lock:
        preflight(settings.student(), ranks)  # before hours of translating
        plan = ranks.on_main(lambda: _plan(settings, teacher, text))
        output = ranks.on_main(lambda: _checked_output(settings))
        ranks.on_main(lambda: lock.enter_context(output.locked(patience=3)))
        ranks.on_main(lambda: files.private_folder(folder))
        validation = ranks.on_main(lambda: _validation_pairs(settings, teacher))
        if not ranks.on_main(lambda: _resumes(output, plan, settings, teacher)):
            if ranks.on_main(lambda: _has_work(output)):
                _rehearse(settings, teacher, text, ranks)
            ranks.on_main(lambda: _begin(output, plan))
        student = ranks.on_main(lambda: _student(settings, output, validation))
        if not ranks.on_main((folder / _REPORT).exists):
            _teach(settings, teacher, text, output, ranks)
        ranks.on_main(lambda: _report(output))
        finetune(student)


def _plan(settings: DistillSettings, teacher: ModelSource, text: SourceText) -> dict[str, Any]:
    return {
        _TEACHER: identity(teacher, settings.teacher, settings.teacher),
        "the source text or --directions": text.fingerprint(),
        "--limit": settings.limit,
        "--pivot": settings.teacher.pivot and teacher.language(settings.teacher.pivot),
        "--lid_model": settings.lid_model and file_digest(settings.lid_model),
    }


def _checked_output(settings: DistillSettings) -> OutputFolder:
    inputs = input_files(settings)
    student = OutputFolder(settings.output_dir, Work.RUN, inputs)
    output = OutputFolder(settings.output_dir / _FOLDER, Work.DISTILLATION, inputs)
    run_folder.check(student)
    output.check(_PLAN, _REPORT, _VALIDATION)
    if not output.names():
        output.require_empty()
        changes = ["a run that no teacher made"] if student.names() else []
        plans.resumes(student.path, changes, has_work=True, finished=False, overwrite=settings.overwrite)
    return output


def _resumes(output: OutputFolder, plan: dict[str, Any], settings: DistillSettings, teacher: ModelSource) -> bool:
    """Translations are kept whenever they are the ones wanted. Then --overwrite concerns only the student."""
    stored = plans.read(output.path / _PLAN, "Remove it, and give --overwrite to translate anew.")
    older = {
        _TEACHER: version1.system(teacher, settings.teacher, settings.teacher),
        "--lid_model": settings.lid_model and settings.lid_model.name,
    }
    changes = plans.differences(stored, plan, older)
    return plans.resumes(output.path, changes, has_work=_has_work(output), finished=False, overwrite=settings.overwrite)


def _has_work(output: OutputFolder) -> bool:
    return any(name.startswith((CORPUS, REJECTS)) or name.endswith(".journal") for name in output.names())


def _rehearse(settings: DistillSettings, teacher: ModelSource, text: SourceText, ranks: Ranks) -> None:
    """The whole job on one sentence a language, so that a mistake shows before earlier translations are deleted."""
    scratch = OutputFolder(files.partial_path(settings.output_dir / _FOLDER / "rehearsal"), Work.DISTILLATION)
    ranks.on_main(lambda: files.remove(scratch.path))
    _teach(replace(settings, limit=1), teacher, text, scratch, ranks)
    ranks.on_main(lambda: files.remove(scratch.path))


def _begin(output: OutputFolder, plan: dict[str, Any]) -> None:
    output.clear(first=_PLAN)
    plans.write(output.claim(_PLAN), plan)


def _validation_pairs(settings: DistillSettings, teacher: ModelSource) -> list[Pair]:
    if not settings.validation_path:
        return []
    reading = settings.student(data_path=settings.validation_path)
    corpus = Corpus(reading, may_lack_directions=True, naming=Naming(teacher.languages, only_known=True))
    return [pair._replace(direction=teacher.direction(pair.direction)) for pair in corpus.pairs()]


def _student(settings: DistillSettings, output: OutputFolder, pairs: list[Pair]) -> FinetuneSettings:
    """The reading flags are for the user's files, so validation pairs are rewritten in the corpus's form."""
    folder = output.path
    validation = (str(output.claim(_VALIDATION)),) if settings.validation_path else ()
    if validation:
        write_records(folder / _VALIDATION, map(directed_record, pairs))
    student = settings.student(data_path=(str(folder / CORPUS),), directions=(), validation_path=validation)
    return replace(student, **vars(ReadingSettings()))


def _teach(
    settings: DistillSettings, teacher: ModelSource, text: SourceText, output: OutputFolder, ranks: Ranks
) -> None:
    store = PartStore(output.path)
    ranks.on_main(lambda: output.claim(_REPORT, store.sentences.path.relative_to(output.path), _SIZES, _IDENTIFIER))
    sizes = ranks.on_main(lambda: _store(text, store, settings.limit))
    directions, options = _directions(text, sizes), settings.teacher
    pivot, targets = options.pivot and teacher.language(options.pivot), {direction.tgt for direction in directions}
    warn_of_untrained([pivot, *targets], teacher.trained_directions)
    lid_model = settings.lid_model or ranks.on_main(lambda: _own_identifier(store.sentences, sizes, targets))
    check = LanguageIdentifier(lid_model or datasets.fetch("lid"))
    parts = list(parts_of(directions, {code: min(size, settings.limit or size) for code, size in sizes.items()}))
    left = ranks.on_main(lambda: [part for part in parts if not store.is_done(part)])
    ranks.on_main(lambda: output.claim(_REPORT, *(name for part in left for name in part.files)))
    devices = [str(ranks.device)] if ranks.size > 1 else options.devices
    with closing(Pool(teacher, options, options, devices, lenient=True)) as pool:
        for start in range(0, len(left), ranks.size):
            logger.info(f"Translating part {len(parts) - len(left) + start + 1:,} of {len(parts):,}.")
            for part in left[start + ranks.rank : start + ranks.rank + 1]:
                store.make(part, pool.answer, pivot, check)
            ranks.wait()  # after each part, so that no rank waits long enough to time out
    ranks.on_main(lambda: _sum_up(store.folder, [store.counts(part) for part in parts]))


def _store(text: SourceText, store: PartStore, limit: int | None) -> dict[str, int]:
    record = store.folder / _SIZES
    if not (record.exists() and store.sentences.path.exists()):
        most = limit and max(limit, samples.MOST)
        files.write_json(record, {"sizes": store.sentences.fill(text, most)})
    with stored_json(record, REMOVE_AND_REPEAT) as stored:
        return dict(stored["sizes"])


def _directions(text: SourceText, sizes: Mapping[str, int]) -> list[Direction]:
    every = [Direction(*pair) for pair in permutations(sizes, 2) if not same_language(*pair)]
    directions = sorted(text.directions) or every
    held = ", ".join(sizes) or "none"
    if not directions:
        raise XConstError(f"Give --directions, such as de-fr. The languages of the source text: {held}.")
    if absent := [direction for direction in directions if direction.src not in sizes]:
        raise XConstError(f"There is no source text for {absent[0]}. Its languages: {held}.")
    return directions


def _own_identifier(store: SentenceStore, sizes: Mapping[str, int], targets: set[str]) -> Path | None:
    """Trained on the source text, if that has enough of every target language."""
    known = learnable({language: store.read(language, 0, samples.MOST) for language in sizes})
    if not set(map(without_region, targets)) <= known.keys():
        return None
    if not (path := store.path.with_name(Path(_IDENTIFIER).name)).exists():
        LanguageIdentifier.train_evenly(known, path)
    return path


def _sum_up(folder: Path, parts: Sequence[Counts]) -> None:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for counts in parts:
        for direction, outcomes in counts.items():
            totals[direction].update(outcomes)
    files.write_json(folder / _REPORT, {"directions": totals})


def _report(output: OutputFolder) -> None:
    folder = output.path
    with stored_json(folder / _REPORT, "Remove it, and the teacher translates again.") as stored:
        counts: Counts = stored["directions"]
    output.remove(WORK)
    print(outcomes_table("The teacher's translations", counts), flush=True)
    if len(lost := [name for name, row in counts.items() if KEPT not in row]) == len(counts):
        raise XConstError(f"Every translation was dropped, so there is nothing to train on. See {folder / REJECTS}.")
    if lost:
        logger.warning(f"Nothing is left of {', '.join(lost)}. See {folder / REJECTS}, and try --pivot en.")
