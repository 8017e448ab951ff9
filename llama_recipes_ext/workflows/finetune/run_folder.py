"""A finetune command's output folder: whether the run in it resumes, and its record from start to end."""

import json
import logging
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from llama_recipes_ext import files, prompts
from llama_recipes_ext.artifacts import plans, runs, sentence_hashes
from llama_recipes_ext.artifacts.model_identity import weights_digest
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.ownership import OutputFolder
from llama_recipes_ext.config.fields import flags_of
from llama_recipes_ext.config.fitting import Fitted
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.splits import Split
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.training.batching.mixture import Mixture
from llama_recipes_ext.training.checkpointing.checkpoints import saved_steps
from llama_recipes_ext.workflows.finetune import run_changes
from llama_recipes_ext.workflows.finetune.preflight import Preflight

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlannedRun:
    settings: FinetuneSettings  # with the defaults that were fitted
    model: Preflight
    encoder: TextEncoder
    training: Mixture
    validation: Split
    record: runs.RunRecord

    def changes_since(self, stored: runs.RunRecord) -> list[str]:
        found = run_changes.in_settings(stored, self.record, self.settings.sized_per_rank)
        found = found or run_changes.in_models(stored, self.model.sources)
        if not found and not self.only_reads_differently(stored):
            found = run_changes.in_data(stored, self.record)
        return found

    def only_reads_differently(self, stored: runs.RunRecord) -> bool:
        corpora = (self.training.pairs.corpus, self.validation.corpus)
        return run_changes.only_reading_differs(stored, self.record, self.settings.output_dir, corpora)


def check(output: OutputFolder) -> None:
    """A checkpoint folder that is not ours would be taken for one."""
    output.check(*runs.RUN_FILES, record=runs.RECORD)
    own = {(output.path / name).parent for name in output.names()}
    for folder in set(runs.matching(output.path, runs.CHECKPOINT_FOLDERS)) - own:
        output.check(f"{folder.relative_to(output.path)}/*")


def describe(
    settings: FinetuneSettings, model: Preflight, data: Mixture, validation: Split, ranks: int, fitted: Fitted
) -> runs.RunRecord:
    base, training = model.base, data.pairs
    base_model, inherited = base.plain_name if base else "", model.start.trained_directions if model.start else None
    resolved = {"model_name": base_model, "lr": settings.learning_rate, "pairs_per_step": settings.step_size(ranks)}
    resolved |= {"optimizer": settings.optimizer_name, "lr_schedule": settings.schedule_name}
    resolved |= {"num_epochs": settings.epochs}
    judged = validation.spread(settings.validation_size(ranks, len(validation)))
    return runs.RunRecord(
        base_model=base_model,
        base_revision=base.revision if base else None,
        base_from_run=os.path.relpath(base.name, settings.output_dir.resolve()) if base and not base.revision else None,
        starting_weights=list(map(weights_digest, model.sources)),
        prompt_type=settings.prompt_name,
        directions=sorted(map(str, {*training.directions(), *(inherited or ())})),
        settings=json.loads(json.dumps(asdict(settings) | resolved, default=str)),
        data={
            "fingerprint": training.fingerprint(),
            "tokens": files.digest([data.token_digest(), settings.keep_best and judged.token_digest()]),
            "pairs": len(training),
            "validation_pairs": len(validation),
            "skipped": training.cache.skipped,
            "keeps_tags": True,
            **data.summary(),
            **({"fitted": fitted} if fitted else {}),
            **({"validation_fingerprint": judged.fingerprint()} if settings.keep_best else {}),
        },
    )


def begun_with(folder: Path) -> Fitted | None:
    """The defaults that were fitted for the run in `folder`, or None if it holds no readable one."""
    try:
        return dict(runs.RunRecord.read(folder / runs.RECORD).data.get("fitted", {}))
    except (XConstError, OSError):
        return None


def prompt_type(settings: FinetuneSettings, model: Preflight) -> str:
    """Without the flag, the starting model's own, unless this run is in the folder and began with the paper's."""
    if settings.prompt_type or not model.start:
        return settings.prompt_name
    with suppress(XConstError, OSError):
        run = runs.RunRecord.read(settings.output_dir / runs.RECORD)
        is_kept = not (run.finished and settings.overwrite) and not run_changes.in_models(run, model.sources)
        if is_kept and run.prompt_type == prompts.DEFAULT:
            return run.prompt_type
    return model.start.prompt_type


def predates_regions(folder: Path) -> bool:
    try:
        return runs.RunRecord.read(folder / runs.RECORD).predates_regions
    except (XConstError, OSError):
        return False


def earlier_run(job: PlannedRun, keeps_finished: bool = False) -> runs.RunRecord | None:
    """The record of this same run, if it was started before and is to be kept. Changes nothing."""
    folder, overwrite = job.settings.output_dir, job.settings.overwrite
    try:
        stored = runs.RunRecord.of(folder)
    except XConstError:
        if not overwrite:
            raise
        stored = None
    if stored is None:
        return None
    changes, has_work = job.changes_since(stored), _has_trained(folder)
    may_go = stored.finished and not keeps_finished
    resumes = plans.resumes(folder, changes, has_work=has_work, finished=may_go, overwrite=overwrite)
    return stored if resumes else None


def begin(output: OutputFolder, record: runs.RunRecord) -> None:
    """Clear what an earlier run left. Called once the new model has loaded, so a failed start deletes nothing."""
    output.clear(first=runs.RECORD)
    output.claim(runs.RECORD, runs.METRICS)
    record.write(output.path)


def resume(output: OutputFolder, job: PlannedRun, earlier: runs.RunRecord) -> runs.RunRecord:
    """The run keeps its settings, and learns where its inputs are now."""
    if job.only_reads_differently(earlier):
        was, now = earlier.data["pairs"], job.record.data["pairs"]
        logger.warning(f"This release reads the same files better: the run goes on with {now:,} pairs, not {was:,}.")
    places = {flag.name: job.record.settings[flag.name] for flag in flags_of(FinetuneSettings) if flag.reads}
    record = replace(job.record, settings=job.record.settings | earlier.settings | places)
    if earlier.predates_regions:
        del record.settings["join_regions"]  # so that the same command resumes it again
    output.claim(runs.RECORD, runs.METRICS)
    record.write(output.path)
    return record


def follow_base(folder: Path, earlier: runs.RunRecord, now: runs.RunRecord) -> None:
    """A finished adapter learns where its base has moved to."""
    if (
        earlier.settings["use_peft"]
        and Path(earlier.base_model).is_absolute()
        and not Path(earlier.base_model).exists()
    ):
        runs.name_base(folder, now.base_model, now.base_revision)
        replace(earlier, base_model=now.base_model, base_from_run=now.base_from_run).write(folder)


def finish(output: OutputFolder, record: runs.RunRecord, training: Split, start: ModelSource | None) -> None:
    inherited = [sentence_hashes.read(start.folder)] if start else []
    output.claim(runs.SENTENCE_HASHES)
    sentence_hashes.write(output.path, [training.sentence_hashes(), *inherited])
    replace(record, finished=True).write(output.path)


def _has_trained(folder: Path) -> bool:
    metrics = folder / runs.METRICS
    return bool(runs.model_files(folder) or saved_steps(folder)) or (metrics.exists() and metrics.stat().st_size > 0)
