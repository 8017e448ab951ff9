"""From hidden states to each beam's likeliest next tokens."""

import math
from collections.abc import Sequence
from itertools import repeat

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.decoding.beams import Candidates, Job
from llama_recipes_ext.decoding.constraints.constraint import SPARE_CHOICES
from llama_recipes_ext.decoding.steering import EXTRA_CHOICES
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling.head import Head, rows_at_once


def top_candidates(
    head: Head, states: Tensor, onward: int, end_tokens: Tensor, endings: int, watched: Tensor | None = None
) -> Candidates:
    """For states [sentences, beams, hidden], and watched tokens [sentences, any]. See `best_tokens`."""
    rows = states.flatten(0, 1)
    pieces = -(-len(rows) // rows_at_once(head.weight.shape[0], rows.device))
    extras = repeat(None) if watched is None else watched.repeat_interleave(states.shape[1], 0).chunk(pieces)
    chunks = zip(rows.chunk(pieces), extras, strict=False)
    tops = [_top(head.logits(chunk), onward, end_tokens, endings, extra) for chunk, extra in chunks]
    log_probs, tokens = (torch.cat(part).unflatten(0, states.shape[:2]).cpu() for part in zip(*tops, strict=True))
    if log_probs.isnan().any():
        advice = " Or float16 overflowed: give --dtype float32." if head.weight.dtype == torch.float16 else ""
        raise XConstError(
            "The model's output is not a number. Its weights may be damaged, or training diverged." + advice
        )
    return Candidates(log_probs.numpy(), tokens.numpy())


def choices_for(jobs: Sequence[Job], beam_size: int, device: torch.device) -> tuple[int, Tensor | None]:
    """How many of its likeliest tokens a beam must be offered, and each job's watched tokens, padded with -1."""
    spare = EXTRA_CHOICES if any(job.steering for job in jobs) else SPARE_CHOICES * any(job.constraint for job in jobs)
    lists = {row: job.constraint.watched for row, job in enumerate(jobs) if job.constraint} if spare else {}
    if not any(lists.values()):
        return beam_size + spare, None
    watched = np.full((len(jobs), max(map(len, lists.values()))), -1)
    for row, tokens in lists.items():
        watched[row, : len(tokens)] = tokens
    return beam_size + spare, torch.from_numpy(watched).to(device)


def best_tokens(
    logits: Tensor, onward: int, end_tokens: Tensor, endings: int, watched: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The values and ids of the best `onward` other tokens, of the best `endings` end tokens, and of those watched.

    The first two are ranked apart, because a vocabulary can have thousands of tokens with a line break.
    """
    end_logits = logits[:, end_tokens]
    end_values, end_places = end_logits.topk(min(endings, len(end_tokens)))
    onward = min(onward, logits.shape[1] - len(end_tokens))
    values, tokens = _largest(logits.index_fill_(1, end_tokens, -torch.inf), onward)
    logits[:, end_tokens] = end_logits
    parts = [(values, tokens), (end_values, end_tokens[end_places])]
    if watched is not None:
        is_new = (watched >= 0) & (watched[:, :, None] != tokens[:, None]).all(2)
        ids = watched.clamp(min=0)
        parts.append((logits.gather(1, ids).where(is_new, -torch.inf), ids))
    return torch.cat([values for values, _ in parts], dim=1), torch.cat([ids for _, ids in parts], dim=1)


def _top(
    logits: Tensor, onward: int, end_tokens: Tensor, endings: int, watched: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Overwrites `logits`."""
    values, tokens = best_tokens(logits, onward, end_tokens, endings, watched)
    largest = values.amax(1, keepdim=True)
    return values - largest - logits.sub_(largest).exp_().sum(1, keepdim=True).log(), tokens


def _largest(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    # The best tokens lie in the blocks with the best maxima, and finding a maximum is far cheaper than ranking.
    blocks = logits.unflatten(1, (-1, math.gcd(logits.shape[1], 128)))
    width = blocks.shape[2]
    chosen = blocks.amax(2).topk(min(count, blocks.shape[1])).indices
    values, places = blocks.gather(1, chosen[:, :, None].expand(-1, -1, width)).flatten(1).topk(count)
    return values, chosen.gather(1, places // width) * width + places % width
