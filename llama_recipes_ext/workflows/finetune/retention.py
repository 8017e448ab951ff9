"""Whether further training has lost directions that its starting run had.

A run stores no sentences and the new data may lack those directions, so there are no references. The same few sources
are translated before and after, and the guard's checks judge both.
"""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.sample import sample_rows
from llama_recipes_ext.errors import XConstError, printable
from llama_recipes_ext.languages.codes import Direction, without_region
from llama_recipes_ext.training.stepper import Stepper
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.requests import Translation
from llama_recipes_ext.workflows.finetune.run_folder import PlannedRun
from llama_recipes_ext.workflows.finetune.validation import Validator

logger = logging.getLogger(__name__)
_SENTENCES, _FEWEST_LOST = 8, 3  # of a direction; one or two may go by chance
_SHORTEST = 30  # characters, from which a language can be told
_MOST_DIRECTIONS = 128
_LEAST_CHRF = 25  # against the earlier translation; another language scores less
_MOST_LISTED = 20
Translate = Callable[[Sequence[Pair]], list[Translation]]


@dataclass(frozen=True)
class Skill:
    """How the starting run translates."""

    start: ModelSource
    directions: list[Direction]
    pairs: list[Pair]  # each target is its translation
    sound: Counter[Direction]
    guard: Guard

    @classmethod
    def at_start(cls, job: PlannedRun, validator: Validator, stepper: Stepper) -> Self | None:
        """None unless training goes on from a run. Every rank must call this together."""
        start = job.model.start
        if not start or not (had := start.trained_directions):
            return None
        logger.info(f"Noting how {start.plain_name} translates, to check its directions at the end.")
        translate = partial(validator.translate, stepper, prompt_type=start.prompt_type)
        try:
            guard, sources = Guard.of(start, None), _sources(job, had, translate)
            directions = _likeliest_lost(had, job.training.pairs.directions())
            asked = [Pair(way, text, "") for way in directions for text in sources.get(way.src, ())]
            outputs = translate(asked)
        except XConstError as error:
            logger.warning(f"Its directions will not be checked. {error}")
            return None
        pairs = [pair._replace(target=output.text) for pair, output in zip(asked, outputs, strict=True)]
        return cls(start, directions, pairs, _sound(pairs, _faults(guard, pairs, outputs)), guard)

    def report_losses(self, validator: Validator, stepper: Stepper) -> None:
        """Every rank must call this together."""
        name = self.start.plain_name
        try:
            outputs = validator.translate(stepper, self.pairs)
        except XConstError as error:
            logger.warning(f"The directions of {name} could not be checked. {error}")
            return
        faults = _faults(self.guard, self.pairs, outputs)
        sound = _sound(self.pairs, faults)
        judged = {way for way, count in self.sound.items() if count >= _FEWEST_LOST}
        lost = sorted(way for way in judged if self.sound[way] - sound[way] >= _FEWEST_LOST)
        if beyond := sorted((self.start.trained_directions or set()) - set(self.directions)):
            logger.info(f"Not checked, since the check takes {_MOST_DIRECTIONS} directions at most: {_listed(beyond)}.")
        if unjudged := sorted(set(self.directions) - judged):
            logger.info(f"Not checked, for lack of sound translations to compare with: {_listed(unjudged)}.")
        if judged and not lost:
            logger.info(f"No direction of {name} was lost: {len(judged)} checked, on {_SENTENCES} sentences each.")
        for way in lost[:_MOST_LISTED]:
            failed = zip(self.pairs, outputs, faults, strict=True)
            example = next(
                f"{found}: {output.text}" for pair, output, found in failed if pair.direction == way and found
            )
            logger.warning(
                f"{way}: {sound[way]} sound translations, down from {self.sound[way]}. {printable(example[:100])}"
            )
        if lost:
            logger.warning(
                f"This model has lost {_listed(lost)}, which {name} had. "
                "Train again with pairs of those directions in --data_path, or with a lower --lr."
            )


def _sources(job: PlannedRun, had: Collection[Direction], translate: Translate) -> dict[str, list[str]]:
    """From the built-in sample, else from the new data, else from the run's own translation of the sample."""
    rows = [row for row in sample_rows() if min(map(len, row.values())) >= _SHORTEST][:_SENTENCES]
    in_data = job.training.pairs.cache.language_sample()
    sources = {}
    for code in sorted({direction.src for direction in had}):
        own = sorted((text for text in in_data.get(code, ()) if len(text) >= _SHORTEST), key=len)
        if (plain := without_region(code)) in rows[0]:
            sources[code] = [row[plain] for row in rows]
        elif len(own) >= _SENTENCES:
            sources[code] = own[:_SENTENCES]
        elif (inward := Direction("en", code)) in had:
            sources[code] = [each.text for each in translate([Pair(inward, row["en"], "") for row in rows])]
    return sources


def _likeliest_lost(had: Collection[Direction], trained: Collection[Direction]) -> list[Direction]:
    """Those that the new data lacks come first. Targets take turns, since it is they that are forgotten."""
    turns: Counter[str] = Counter()
    order = {}
    for direction in sorted(had, key=lambda way: (way.src != "en", way)):
        turns[direction.tgt] += 1
        order[direction] = (direction in trained, turns[direction.tgt])
    return sorted(order, key=order.__getitem__)[:_MOST_DIRECTIONS]


def _faults(guard: Guard, pairs: Sequence[Pair], outputs: Sequence[Translation]) -> list[str | None]:
    from sacrebleu import sentence_chrf

    found: list[str | None] = []
    for (direction, source, earlier), output in zip(pairs, outputs, strict=True):
        plain = guard.fault_in(output, source, direction)
        can_identify = guard.check and guard.check.knows(direction.tgt)
        is_unlike = not (plain or can_identify) and sentence_chrf(output.text, [earlier]).score < _LEAST_CHRF
        found.append("unlike before" if is_unlike else plain)
    return found


def _sound(pairs: Sequence[Pair], faults: Sequence[str | None]) -> Counter[Direction]:
    return Counter(pair.direction for pair, found in zip(pairs, faults, strict=True) if not found)


def _listed(directions: Sequence[Direction]) -> str:
    more = len(directions) - _MOST_LISTED
    return ", ".join(map(str, directions[:_MOST_LISTED])) + (f" and {more:,} more" if more > 0 else "")
