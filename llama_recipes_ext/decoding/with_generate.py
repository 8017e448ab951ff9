"""The same search through transformers' `generate`, for models without the fast path."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from llama_recipes_ext.decoding.beams import Candidates, Hypothesis, Job, rescored
from llama_recipes_ext.decoding.candidates import best_tokens, choices_for
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling.limits import barred_tokens


def generate_search(
    model: Any, jobs: Sequence[Job], beam_size: int, end_tokens: Sequence[int], batch_size: int
) -> Iterator[tuple[int, Hypothesis]]:
    order = sorted(range(len(jobs)), key=lambda number: -len(jobs[number].prompt))
    for start in range(0, len(order), batch_size):
        numbers = order[start : start + batch_size]
        batch = [jobs[number] for number in numbers]
        for number, job, tokens in zip(numbers, batch, _generate(model, batch, beam_size, end_tokens), strict=True):
            length = next((place for place, token in enumerate(tokens[: job.budget]) if token in end_tokens), None)
            end = None if length is None else tokens[length]
            yield number, Hypothesis(tokens[: job.budget][:length], end)


def _generate(model: Any, jobs: Sequence[Job], beam_size: int, end_tokens: Sequence[int]) -> list[list[int]]:
    prompts, seq2seq = [torch.tensor(job.prompt, device=model.device) for job in jobs], model.config.is_encoder_decoder
    side = "right" if seq2seq else "left"
    tokens = pad_sequence(prompts, True, end_tokens[0], side)
    mask = pad_sequence([torch.ones_like(prompt) for prompt in prompts], True, 0, side)
    given = 1 if seq2seq else tokens.shape[1]  # what the output holds before its first new token
    limits = torch.tensor([given + job.budget for job in jobs], device=model.device)
    ends = torch.tensor(end_tokens, device=model.device)
    earliest_ends = torch.tensor([given + job.least for job in jobs], device=model.device)

    def spent(so_far: Tensor, scores: Tensor, **_: Any) -> Tensor:
        return (so_far.shape[1] >= limits).repeat_interleave(len(so_far) // len(jobs))

    def ended(so_far: Tensor, scores: Tensor, **_: Any) -> Tensor:
        return torch.isin(so_far[:, -1], ends)

    def few_endings(so_far: Tensor, scores: Tensor) -> Tensor:
        """`generate` widens its search for each end token that it is told of, so it gets only a beam's worth."""
        losers = scores[:, ends].argsort(descending=True)[:, beam_size:]
        return scores.scatter(1, ends[losers], -torch.inf)

    def bar_ending(so_far: Tensor, scores: Tensor) -> Tensor:
        barred = torch.where(so_far.shape[1] < earliest_ends, -torch.inf, 0)
        scores[:, ends] += barred.repeat_interleave(beam_size)[:, None]
        return scores

    def force_first(so_far: Tensor, scores: Tensor) -> Tensor:
        for beams, token in zip(scores.split(beam_size), (job.first for job in jobs), strict=True):
            if token is not None and so_far.shape[1] == given:
                beams.fill_(-torch.inf)[:, token] = 0
        return scores

    def bent(so_far: Tensor, scores: Tensor) -> Tensor:
        best, choices = best_tokens(
            scores.log_softmax(1) if beam_size == 1 else scores, onward, ends, beam_size, watched
        )
        history, *offered = (
            each.unflatten(0, (len(jobs), -1)).cpu().numpy() for each in (so_far[:, given:], best, choices)
        )
        new = rescored(Candidates(*offered), jobs, history, np.full(len(jobs), history.shape[2]), np.array(end_tokens))
        return torch.full_like(scores, -torch.inf).scatter_reduce(
            1, choices, best.new_tensor(new).flatten(0, 1), "amax"
        )

    onward, watched = choices_for(jobs, beam_size, model.device)
    watched = None if watched is None else watched.repeat_interleave(beam_size, 0)
    bending = [bent] if onward > beam_size else []
    starts = (
        [model.config.decoder_start_token_id if job.start is None else job.start for job in jobs] if seq2seq else None
    )
    # A fresh configuration, because the model's own may turn on sampling or penalties.
    own, model.generation_config = model.generation_config, GenerationConfig()
    try:
        output = model.generate(
            input_ids=tokens,
            attention_mask=mask,
            num_beams=beam_size,
            do_sample=False,
            use_cache=True,
            max_new_tokens=max(job.budget for job in jobs),
            eos_token_id=list(end_tokens[:beam_size]),
            pad_token_id=end_tokens[0],
            decoder_start_token_id=starts,
            suppress_tokens=barred_tokens(model.config) or None,
            stopping_criteria=StoppingCriteriaList([spent, ended]),
            logits_processor=LogitsProcessorList([bar_ending, few_endings, force_first, *bending]),
        )
    except ValueError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        advice = " Try --beam_size 1." * (beam_size > 1)
        raise XConstError(
            f"transformers cannot decode this {model.config.model_type} model: {cause}.{advice}"
        ) from None
    finally:
        model.generation_config = own
    return output[:, given:].tolist()
