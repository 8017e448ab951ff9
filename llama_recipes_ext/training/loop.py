"""The training loop."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.processes import Interrupted
from llama_recipes_ext.training.batching.batch import is_ce_only
from llama_recipes_ext.training.batching.mixture import Mixture
from llama_recipes_ext.training.batching.steps import StepOrder
from llama_recipes_ext.training.checkpointing.best import BestWeights
from llama_recipes_ext.training.checkpointing.timing import CheckpointTimer
from llama_recipes_ext.training.logs import Log
from llama_recipes_ext.training.optimizer import learning_rate
from llama_recipes_ext.training.stepper import Stepper

logger = logging.getLogger(__name__)
MOST_SKIPS_IN_A_ROW = 5


def train(
    stepper: Stepper,
    data: Mixture,
    order: StepOrder,
    done: int,
    *,
    validate: Callable[[], dict[str, float]],
    best: BestWeights | None,
    log: Log,
    stop: Callable[[], bool],
) -> None:
    settings, timer, skips = stepper.settings, CheckpointTimer(stepper, done), 0
    if best and not best.choice:
        best.offer(done, validate()["validation_ce"])
    for step in range(done + 1, order.steps + 1):
        start = time.perf_counter()
        pairs = [data[index] for index in order.members(step)]
        lr = learning_rate(settings, order, step)
        result = stepper.train(pairs, step, lr, stop)
        if result is None:
            timer.save(step - 1)
            logger.warning(f"Stopped after step {step - 1} and saved. The same command resumes.")
            raise Interrupted

        row: dict[str, Any] = {"step": step, "epoch": order.epoch(step) + 1, **asdict(result), "lr": lr}
        row |= {"pairs": len(pairs), "target_tokens": stepper.objective.target_tokens(pairs)}
        row |= {"instructions": sum(map(is_ce_only, pairs))} if data.extras else {}
        row |= {"skipped": result.skipped, "seconds": time.perf_counter() - start}
        periods = (order.steps, order.steps_per_epoch, settings.validate_every)
        if any(period and step % period == 0 for period in periods):
            row |= validate()
            if best:
                best.offer(step, row["validation_ce"])
        log(row)

        skips = skips + 1 if result.skipped else 0
        if skips:
            logger.warning(f"Step {step} was skipped: its gradient is not finite.")
            if skips >= min(MOST_SKIPS_IN_A_ROW, order.steps):
                raise XConstError(f"{skips} steps in a row had a non-finite gradient. Check the model, or lower --lr.")
        elif timer.is_due(step):
            timer.save(step)
    if settings.save_optimizer:
        timer.save(order.steps)
    if best:
        best.restore()
