"""One optimizer step, or one validation pass, over all ranks."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.tensor import DTensor

from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling.torch_internals import scale_all
from llama_recipes_ext.training.assembly import recompute_activations
from llama_recipes_ext.training.batching.batch import is_ce_only
from llama_recipes_ext.training.batching.steps import micro_batches
from llama_recipes_ext.training.distributed.ranks import Ranks
from llama_recipes_ext.training.distributed.sharding import gathered_root, local
from llama_recipes_ext.training.memory import MemoryPlan
from llama_recipes_ext.training.objective.causal import XConstObjective
from llama_recipes_ext.training.objective.loss import Losses
from llama_recipes_ext.training.optimizer import make_optimizer

logger = logging.getLogger(__name__)
_FLOAT16_LOSS_SCALE = 4**7  # small gradients would round to zero without one


@dataclass(frozen=True)
class StepResult:
    """Means over the target tokens of all ranks; for KL, over those of translation pairs."""

    loss: float
    ce: float
    kl: float
    grad_norm: float = 0.0

    @property
    def skipped(self) -> bool:
        return not math.isfinite(self.grad_norm)


class Stepper:
    def __init__(self, objective: XConstObjective, settings: FinetuneSettings, plan: MemoryPlan, ranks: Ranks) -> None:
        self.objective, self.settings, self.plan, self.ranks = objective, settings, plan, ranks
        self.weights = {name: weight for name, weight in objective.model.named_parameters() if weight.requires_grad}
        self.optimizer = make_optimizer(self.weights.values(), settings)
        self.loss_scale = _FLOAT16_LOSS_SCALE if objective.dtype == torch.float16 else 1
        if plan.recompute:
            recompute_activations(objective)

    def train(self, pairs: Sequence[EncodedPair], step: int, lr: float, stop: Callable[[], bool]) -> StepResult | None:
        """Returns None, with the weights untouched, if any rank was asked to stop on the way."""
        result = self._measure(pairs, self.settings.seed << 32 | step, stop)
        if result:
            result = replace(result, grad_norm=self._finish_gradients())
            if result.skipped and math.isfinite(result.loss) and self.loss_scale > 1:
                # The scale overflowed. Repeating the step loses no pairs, and leaves a checkpoint nothing to remember.
                self.loss_scale //= 4
                self.optimizer.zero_grad()
                return self.train(pairs, step, lr, stop)
            if not result.skipped:
                self._update(lr)
        self.optimizer.zero_grad()
        return result

    @torch.no_grad()
    def validate(self, pairs: Sequence[EncodedPair]) -> StepResult:
        with gathered_root(self.objective):
            result = self._measure(pairs, 0, lambda: False)
        assert result is not None
        return result

    def _measure(self, pairs: Sequence[EncodedPair], seed: int, stop: Callable[[], bool]) -> StepResult | None:
        while True:
            try:
                share = self._accumulate(pairs, seed, stop)
                break
            except torch.OutOfMemoryError:
                self.optimizer.zero_grad()
            self._use_less_memory()  # outside the handler, whose traceback holds the failed pass's tensors
        *means, stopped = self.ranks.reduce([*share.tolist(), stop()])
        return None if stopped else StepResult(**dict(zip(Losses._fields, means, strict=True)))

    def _accumulate(self, pairs: Sequence[EncodedPair], seed: int, stop: Callable[[], bool]) -> Tensor:
        """This rank's part of each of the `Losses`."""
        objective, ranks = self.objective, self.ranks
        total = objective.target_tokens(pairs)
        share = torch.zeros(len(Losses._fields), dtype=torch.float64, device=ranks.device)
        for kind, part in self._passes(pairs):
            if self.plan.shards == 1 and stop():
                break
            kl_scale = total / objective.target_tokens(kind)
            # A rank with nothing to do still joins the collectives, with a pair that weighs nothing.
            losses = objective(replace(objective.batch(part or kind[:1], seed), kl_scale=kl_scale))
            weight = objective.target_tokens(part) / total
            if torch.is_grad_enabled():
                (losses.loss * (weight * ranks.size * self.loss_scale)).backward()  # gradients are averaged over ranks
            share += torch.stack(losses._replace(kl=losses.kl * kl_scale)).detach() * weight
        return share

    def _passes(self, pairs: Sequence[EncodedPair]) -> Iterator[tuple[list[EncodedPair], list[EncodedPair]]]:
        """Translations and other texts take separate passes. Yields all pairs of a kind, and those of one pass."""
        ranks, plan = self.ranks, self.plan
        for ce_only in (False, True):
            if kind := [pair for pair in pairs if is_ce_only(pair) == ce_only]:
                with_copy = self.objective.has_copy_view(kind[0])
                for part in micro_batches(kind, with_copy, ranks.rank, ranks.size, plan.token_budget, plan.shards > 1):
                    yield kind, part

    def _finish_gradients(self) -> float:
        """Average what FSDP has not, clip, and return the norm before clipping."""
        gradients = [weight.grad for weight in self.weights.values() if weight.grad is not None]
        sharded, pieces = isinstance(gradients[0], DTensor), [local(gradient) for gradient in gradients]
        if self.ranks.size > 1 and not sharded:
            for work in [dist.all_reduce(piece, async_op=True) for piece in pieces]:
                work.wait()
            scale_all(pieces, 1 / self.ranks.size)
        if self.loss_scale > 1:
            scale_all(pieces, 1 / self.loss_scale)
        norm = torch.nn.utils.get_total_norm(pieces).item()
        if sharded:
            norm = math.sqrt(self.ranks.reduce([norm**2])[0] * self.plan.shards / self.ranks.size)
        if self.settings.gradient_clipping and norm > self.settings.gradient_clipping_threshold:
            scale_all(pieces, self.settings.gradient_clipping_threshold / (norm + 1e-6))
        return norm

    def _update(self, lr: float) -> None:
        self.optimizer.param_groups[0]["lr"] = lr
        try:
            self.optimizer.step()
        except torch.OutOfMemoryError:
            raise XConstError("Out of memory for the optimizer's state. Give --use_peft, or use more GPUs.") from None

    def _use_less_memory(self) -> None:
        """A rank that holds the whole model can retry alone: the result does not depend on the budget."""
        plan = self.plan
        if plan.shards > 1:
            raise XConstError(
                f"Out of memory at {plan.token_budget} tokens a batch, and a sharded step cannot be retried. Repeat "
                f"the command with --token_budget {plan.token_budget // 2} or --fsdp_activation_checkpointing."
            )
        if plan.token_budget > self.settings.context_length:
            self.plan = replace(plan, token_budget=plan.token_budget * 2 // 3)
            logger.warning(f"Out of memory; going on with {self.plan.token_budget} tokens a batch.")
        elif not plan.recompute:
            self.plan = replace(plan, recompute=True)
            recompute_activations(self.objective)
            logger.warning("Out of memory; going on with activation checkpointing.")
        else:
            raise XConstError(
                "Out of memory even with the smallest batches and activation checkpointing. "
                "Lower --context_length, give --use_peft or --quantization 4bit, or use more GPUs."
            )
        torch.cuda.empty_cache()
