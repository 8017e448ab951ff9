"""All that a run trains on, under one numbering: its translation pairs, then the texts that have no copy view."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.tokens.cache import TokenCache
from llama_recipes_ext.data.tokens.encoders import EncodedPair, TextEncoder
from llama_recipes_ext.data.tokens.instructions import load_instructions
from llama_recipes_ext.data.tokens.monolingual import load_monolingual
from llama_recipes_ext.data.tokens.splits import Split
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.training.batching.sampling import Sampler, tempered
from llama_recipes_ext.training.batching.steps import StepOrder

# What can be mixed in with CE only, by its name in messages and in a run's record.
EXTRAS = {"instructions": load_instructions, "monolingual texts": load_monolingual}
Extras = dict[str, TokenCache]


def load_extras(settings: FinetuneSettings, encoder: TextEncoder) -> Extras:
    return {name: cache for name, load in EXTRAS.items() if (cache := load(settings, encoder))}


def extras_digest(extras: Extras) -> str:
    return "".join(cache.token_digest(range(len(cache))) for cache in extras.values())


@dataclass(frozen=True)
class Mixture:
    pairs: Split
    extras: Extras
    temperature: float | None
    halved: bool = False  # directions with English get half of the draws, and the others share the rest

    def __len__(self) -> int:
        return len(self.pairs) + sum(map(len, self.extras.values()))

    def __getitem__(self, index: int) -> EncodedPair:
        parts: list[Split | TokenCache] = [self.pairs, *self.extras.values()]
        for part in parts:
            if index < len(part):
                return part[index]
            index -= len(part)
        raise IndexError(index)

    def order(self, settings: FinetuneSettings, step_size: int) -> StepOrder:
        sampler = self._sampler(settings.seed) if self.temperature else None
        return StepOrder(len(self), step_size, settings.epochs, settings.max_train_step, settings.seed, sampler)

    def token_digest(self) -> str:
        return self.pairs.token_digest() + extras_digest(self.extras)

    def summary(self) -> dict[str, Any]:
        """What the run's record says of extras and sampling, where it has them."""
        summary: dict[str, Any] = {}
        for name, cache in self.extras.items():
            counts = {"count": len(cache), "skipped": cache.skipped}
            summary[name] = {"fingerprint": cache.fingerprint(range(len(cache))), **counts}
        if self.temperature:
            summary["mix"] = {
                str(direction): {"pairs": len(places), "share": share}
                for (direction, places), share in zip(self._directions.items(), self._shares(), strict=True)
            }
        return summary

    @cached_property
    def _directions(self) -> dict[Direction, NDArray[Any]]:
        return self.pairs.by_direction()

    def _shares(self) -> list[float]:
        shares = tempered([len(places) for places in self._directions.values()], self.temperature or 1)
        if not self.halved:
            return shares
        kinds = [direction.has_english for direction in self._directions]
        totals: dict[bool, float] = defaultdict(float)
        for kind, share in zip(kinds, shares, strict=True):
            totals[kind] += share
        return [share / totals[kind] / len(totals) for kind, share in zip(kinds, shares, strict=True)]

    def _sampler(self, seed: int) -> Sampler:
        """Extras are no direction, so they keep the share that their number gives them."""
        groups: list[Any] = list(self._directions.values())
        shares = [share * len(self.pairs) / len(self) for share in self._shares()]
        if self.extras:
            groups.append(range(len(self.pairs), len(self)))
            shares.append((len(self) - len(self.pairs)) / len(self))
        return Sampler(groups, shares, seed)
