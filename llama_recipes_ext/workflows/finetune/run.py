"""One run: check everything, read the data, train, save."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from statistics import fmean
from typing import Any

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.modeling.attention import has_fast_path
from llama_recipes_ext.modeling.torch_internals import eager_if_compiling_fails
from llama_recipes_ext.processes import stop_requests
from llama_recipes_ext.training import assembly, loop
from llama_recipes_ext.training.batching.batch import view_tokens
from llama_recipes_ext.training.checkpointing import checkpoints
from llama_recipes_ext.training.checkpointing.best import BestWeights
from llama_recipes_ext.training.checkpointing.final_model import save_model
from llama_recipes_ext.training.distributed.ranks import Ranks, join
from llama_recipes_ext.training.logs import open_logs
from llama_recipes_ext.training.objective.seq2seq import Opening
from llama_recipes_ext.training.stepper import Stepper
from llama_recipes_ext.translator.guard.learning import write_guard_files
from llama_recipes_ext.workflows.finetune import run_folder
from llama_recipes_ext.workflows.finetune.planning import prepare, report_data
from llama_recipes_ext.workflows.finetune.preflight import preflight
from llama_recipes_ext.workflows.finetune.retention import Skill
from llama_recipes_ext.workflows.finetune.run_folder import PlannedRun
from llama_recipes_ext.workflows.finetune.trial import report_trial
from llama_recipes_ext.workflows.finetune.validation import Validator
from llama_recipes_ext.workflows.inputs import input_files

logger = logging.getLogger(__name__)

# Compiling takes about half a minute and saves about a quarter. This much arithmetic takes a fast GPU two minutes.
_FLOPS_WORTH_COMPILING = 120 * 400e12


class Purpose(Enum):
    """What a run is for, which decides how it ends."""

    RESULT = auto()  # it is tried on its held-out pairs
    STAGE = auto()  # of a longer job, so --overwrite replaces it only if it differs
    PART = auto()  # of a command that judges it in its own way, and may narrow its directions on purpose


def train(settings: FinetuneSettings, purpose: Purpose = Purpose.PART) -> PlannedRun:
    folder = settings.output_dir
    with join() as ranks, ExitStack() as lock:
        model = preflight(settings, ranks)
        output = ranks.on_main(lambda: OutputFolder(folder, Work.RUN, input_files(settings)))
        # A short wait, because the ranks of a job that was just killed take a moment to go.
        ranks.on_main(lambda: lock.enter_context(output.locked(patience=3)))
        ranks.on_main(lambda: run_folder.check(output))
        settings = replace(settings, prompt_type=ranks.on_main(lambda: run_folder.prompt_type(settings, model)))
        tokenizer, job = prepare(settings, model, ranks)
        earlier = ranks.on_main(lambda: run_folder.earlier_run(job, keeps_finished=purpose is Purpose.STAGE))
        if earlier and earlier.finished:
            ranks.on_main(partial(run_folder.follow_base, folder, earlier, job.record))
            again = "" if purpose is Purpose.STAGE else " Give --overwrite to train it again."
            logger.info(f"This run has already finished in {folder}.{again}")
        else:
            if earlier:
                job = replace(job, record=ranks.on_main(partial(run_folder.resume, output, job, earlier)))
            _run(job, output, tokenizer, ranks, resuming=earlier is not None, purpose=purpose)
        if not settings.save_optimizer and not (earlier or job.record).settings["save_optimizer"]:
            ranks.on_main(lambda: checkpoints.discard_all(folder))
    return job


def _run(job: PlannedRun, output: OutputFolder, tokenizer: Any, ranks: Ranks, resuming: bool, purpose: Purpose) -> None:
    report_data(job)
    settings = job.settings
    size = job.record.settings["pairs_per_step"]
    order = job.training.order(settings, size)
    done = ranks.on_main(lambda: max(checkpoints.saved_steps(output.path), default=0)) if resuming else 0
    validator = Validator(job, ranks)
    compiles = _should_compile(job, ranks, (order.steps - done) * size)
    stepper = _stepper(job, ranks, compiles)
    # Before a checkpoint is loaded, so that a resumed run too is compared with the one that it started from.
    earlier_skill = Skill.at_start(job, validator, stepper) if purpose is not Purpose.PART else None
    if done:
        checkpoints.load(stepper, output.path, done)
        logger.info(f"Resuming after step {done}.")
    elif not resuming:
        ranks.on_main(lambda: run_folder.begin(output, job.record))
    logger.info(f"{order.steps:,} steps of {size} pairs on {ranks.size} x {ranks.device.type}, {job.model.plan}.")
    best = BestWeights(stepper) if settings.keep_best else None
    with stop_requests() as stop, ExitStack() as stack:
        if compiles and not settings.compile:  # nobody asked for it, so a broken compiler must not end the run
            stack.enter_context(eager_if_compiling_fails())
        log = stack.enter_context(open_logs(settings, done, order.steps)) if ranks.is_main else lambda row: None
        loop.train(
            stepper, job.training, order, done, validate=lambda: validator(stepper), best=best, log=log, stop=stop
        )
        _save(job, output, stepper, tokenizer, best)  # still inside the block, so that a SIGTERM waits for the model
    logger.info(f"Saved in {output.path}.")
    stepper.optimizer.state.clear()  # makes room for the search
    if purpose is Purpose.RESULT:
        report_trial(validator, stepper, job.record)
    if earlier_skill:
        earlier_skill.report_losses(validator, stepper)


def _stepper(job: PlannedRun, ranks: Ranks, compiles: bool) -> Stepper:
    model = job.model
    forced = len(job.encoder.forced_ids(job.training.pairs.cache.directions[0]))
    opening = Opening(forced, job.encoder.forced_start)
    objective = assembly.assemble(model.pinned(job.settings), model.config, model.plan, ranks, model.dtype, opening)
    if compiles:
        assembly.compile_layers(objective)
    return Stepper(objective, job.settings, model.plan, ranks)


def _save(job: PlannedRun, output: OutputFolder, stepper: Stepper, tokenizer: Any, best: BestWeights | None) -> None:
    def finish() -> None:
        pairs, start = job.training.pairs, job.model.start
        output.claim(*runs.GUARD_FILES)
        write_guard_files(output.path, pairs.cache, job.encoder, job.settings.prompt_name, start)
        run_folder.finish(output, replace(job.record, best=best.choice if best else None), pairs, start)
        if best:
            best.discard()

    save_model(stepper, tokenizer, job.record)
    stepper.ranks.on_main(finish)


def _should_compile(job: PlannedRun, ranks: Ranks, pairs: int) -> bool:
    settings = job.settings
    if settings.compile is not None:
        return settings.compile
    if ranks.device.type != "cuda" or not has_fast_path(job.model.config) or settings.quantization:
        return False
    tokens_a_pair = fmean(view_tokens(pair, settings.xconst_alpha > 0) for pair in job.training.pairs.spread(256))
    flops_a_token = job.model.shape.parameters * (4 if settings.use_peft else 6)  # frozen weights need no gradient
    worthwhile = _FLOPS_WORTH_COMPILING / (4 if settings.fp8 else 1)  # FP8 gains only when compiled
    return pairs * tokens_a_pair * flops_a_token / ranks.size > worthwhile
