"""`xconst finetune --multiway`: train, have the model make X-Y pairs, and train on those beside the data."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import plans, runs
from llama_recipes_ext.artifacts.model_identity import fingerprint
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.artifacts.stored import REMOVE_AND_REPEAT
from llama_recipes_ext.config.data import CorpusSettings, ReadingSettings
from llama_recipes_ext.config.multiway import PAIRS_PER_DIRECTION, MultiwaySettings
from llama_recipes_ext.config.training import FinetuneSettings, LoraSettings
from llama_recipes_ext.data.formats.records.writing import directed_record, write_records
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, same_language
from llama_recipes_ext.languages.regions import directions_meant, languages_of
from llama_recipes_ext.modeling.devices.hardware import release_memory
from llama_recipes_ext.training.distributed.ranks import join
from llama_recipes_ext.workflows.finetune import run_folder
from llama_recipes_ext.workflows.finetune.preflight import preflight
from llama_recipes_ext.workflows.finetune.run import Purpose, train
from llama_recipes_ext.workflows.finetune.run_folder import PlannedRun
from llama_recipes_ext.workflows.inputs import input_files
from llama_recipes_ext.workflows.multiway.command import PAIRS, REPORT, multiway

logger = logging.getLogger(__name__)
_FOLDER, _FIRST, _MADE, _PLAN, _HELD_OUT = "multiway", "first-stage", "data", "plan.json", "held_out.jsonl"
_PAPER_TEMPERATURE = 5.0


class _FirstStage(NamedTuple):
    job: PlannedRun
    stored: dict[str, Any]  # its settings, with every default filled in

    @property
    def pairs_per_step(self) -> int:
        """A run keeps it on any number of ranks."""
        return self.stored["pairs_per_step"]

    @property
    def steps(self) -> int:
        return self.job.training.order(self.job.settings, self.pairs_per_step).steps


def train_in_two_stages(settings: FinetuneSettings) -> None:
    first = _first_stage(settings)
    with join() as ranks, ExitStack() as lock:
        preflight(first, ranks)  # before the corpus is read
        output = ranks.on_main(lambda: _checked_output(settings))
        wanted = ranks.on_main(lambda: _directions_to_make(settings, first))
        ranks.on_main(lambda: lock.enter_context(output.locked(patience=3)))
        ranks.on_main(lambda: files.private_folder(output.path))
        logger.info("Stage 1 of 2: training on the data.")
        job = train(first, Purpose.STAGE)
        release_memory()
        ranks.wait()
        stored = ranks.on_main(lambda: runs.RunRecord.read(first.output_dir / runs.RECORD).settings)
        done = _FirstStage(job, stored)
        ranks.on_main(lambda: _make_pairs(settings, done, output, wanted))
        release_memory()
        second = ranks.on_main(lambda: _second_stage(settings, done, output.path))
        logger.info("Stage 2 of 2: training on the data and the X-Y pairs.")
        train(second, Purpose.RESULT)


def _first_stage(settings: FinetuneSettings) -> FinetuneSettings:
    with_english = tuple(name for name in settings.directions if Direction.parse(name).has_english)
    if settings.directions and not with_english:
        raise XConstError("With --multiway, --directions must also name directions with English, such as en-de,de-en.")
    folder = settings.output_dir / _FOLDER / _FIRST
    return replace(settings, multiway=False, pairs_per_direction=None, directions=with_english, output_dir=folder)


def _checked_output(settings: FinetuneSettings) -> OutputFolder:
    """What would stop the second stage must show before the first."""
    inputs = input_files(settings)
    final = OutputFolder(settings.output_dir, Work.RUN, inputs)
    output = OutputFolder(settings.output_dir / _FOLDER, Work.STAGES, inputs)
    run_folder.check(final)
    output.check(_PLAN, _HELD_OUT)
    if not (output.names() or (output.path / _FIRST).exists()):
        output.require_empty()
    if final.names() and not settings.overwrite and not runs.RunRecord.of(output.path / _FIRST):
        changes = [f"a run without its first stage in {_FOLDER}/{_FIRST}"]
        plans.resumes(final.path, changes, has_work=True, finished=False, overwrite=False)
    return output


def _directions_to_make(settings: FinetuneSettings, first: FinetuneSettings) -> list[Direction]:
    """The model can write a source only in a language that it learns to translate English into."""
    offered = {route[0] for _, routes in Corpus(first).rows() for route in routes}
    sources = {direction.tgt for direction in offered if direction.src == "en"}
    targets = languages_of(direction for direction in offered if direction.has_english) - {"en"}
    possible = [Direction(src, tgt) for src in sources for tgt in targets if not same_language(src, tgt)]
    named = [direction for direction in map(Direction.parse, settings.directions) if not direction.has_english]
    if not possible:
        held = ", ".join(map(str, sorted(offered)[:30])) or "no pairs"
        raise XConstError(f"--multiway needs English beside two other languages, and the data has only {held}.")
    meant = directions_meant(named, languages_of(possible))
    if absent := [direction for direction in meant if direction not in possible]:
        src, tgt = absent[0].src, absent[0].tgt
        raise XConstError(f"--multiway can't make {absent[0]} without both en-{src} and en-{tgt} to train on.")
    return sorted(meant or possible)


def _make_pairs(
    settings: FinetuneSettings, done: _FirstStage, output: OutputFolder, wanted: Sequence[Direction]
) -> None:
    """The pairs are kept whenever they are the ones wanted. Then --overwrite concerns only the second stage."""
    job, drawn = done.job, done.pairs_per_step * done.steps
    most = settings.pairs_per_direction or min(math.ceil(drawn / 2 / len(wanted)), PAIRS_PER_DIRECTION)
    directions = tuple(map(str, wanted))
    model = job.settings.output_dir
    weights = fingerprint(ModelSource.find(model))
    plan = {"the first stage": weights, "--pairs_per_direction": most, "--directions": directions}
    made = OutputFolder(output.path / _MADE, Work.CORPUS, output.inputs)
    changes = plans.differences(plans.read(output.path / _PLAN, REMOVE_AND_REPEAT), plan)
    is_kept = plans.resumes(
        made.path, changes, has_work=bool(made.names()), finished=False, overwrite=settings.overwrite
    )
    held_out = output.claim(_HELD_OUT, _PLAN)
    write_records(held_out, map(directed_record, job.validation.texts()), settings.encoding)
    if is_kept and (made.path / REPORT).exists():
        return
    made.clear(first=REPORT)
    plans.write(output.path / _PLAN, plan)
    making = MultiwaySettings(
        **_reading(settings),
        data_path=settings.data_path,
        directions=directions,
        test_path=(str(held_out),) if job.validation else (),
        model=str(model),
        pairs_per_direction=most,
        dtype="float32" if settings.mixed_precision is False else None,
        quantization=settings.quantization,
        trust_remote_code=settings.trust_remote_code,
        output_dir=made.path,
    )
    multiway(making)


def _second_stage(settings: FinetuneSettings, done: _FirstStage, folder: Path) -> FinetuneSettings:
    """At the first stage's step size and rate, for as long as it takes to draw each X-Y pair about once."""
    first, pairs = done.job.settings, str(folder / _MADE / PAIRS)
    made = Counter(pair.direction for pair in Corpus(CorpusSettings(data_path=(pairs,))).pairs())
    return replace(
        settings,
        **_starting_from(first),
        **_validating(done.job, folder),
        **{name: done.stored[name] for name in ("prompt_type", "optimizer", "lr", "lr_schedule", "num_epochs")},
        data_path=(*(settings.data_path or ["paper-train"]), pairs),
        directions=(*first.directions, *map(str, made)) if first.directions else (),
        sampling_temperature=settings.sampling_temperature or _PAPER_TEMPERATURE,
        warmup_steps=None,
        pairs_per_step=done.pairs_per_step,
        batch_size_training=None,
        gradient_accumulation_steps=None,
        max_train_step=min(math.ceil(2 * made.total() / done.pairs_per_step), done.steps),
    )


def _validating(job: PlannedRun, folder: Path) -> dict[str, Any]:
    """On the first stage's pairs. They are English-centric, so --keep_best would prefer the model that lacks X-Y."""
    always = {"validation_pairs": None, "keep_best": False}
    if not job.validation:
        return always | {"run_validation": False, "validate_every": 0, "validation_samples": 0}
    return always | {"validation_path": job.settings.validation_path or (str(folder / _HELD_OUT),)}


def _starting_from(first: FinetuneSettings) -> dict[str, Any]:
    start = str(first.output_dir)
    if first.use_peft:
        return {"from_peft_checkpoint": start, "lora_config": LoraSettings()}
    return {"model_name": start} | dict.fromkeys(["tokenizer_name", "architecture", "model_width", "vocab_size"])


def _reading(settings: FinetuneSettings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in vars(ReadingSettings())}
