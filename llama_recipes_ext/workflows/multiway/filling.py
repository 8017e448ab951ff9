"""A model's translations as the missing sources of X-Y pairs."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.multiway import MultiwaySettings
from llama_recipes_ext.data.curation.gaps import Gap
from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.data.formats.records.writing import directed_record
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.journal import journaled, reuse_keys
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.pipeline import Draft, checking, translate_drafts
from llama_recipes_ext.translator.pool import Pool
from llama_recipes_ext.translator.requests import Request, Translation, warn_of_untrained
from llama_recipes_ext.workflows.made_pairs import KEPT, REQUESTS_IN_A_PART

logger = logging.getLogger(__name__)
Record = dict[str, str]


@dataclass
class Filling:
    kept: dict[Direction, list[Record]] = field(default_factory=lambda: defaultdict(list))
    rejects: list[Record] = field(default_factory=list)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by direction and outcome

    def add(self, gap: Gap, translation: Translation) -> None:
        record = directed_record(Pair(gap.direction, translation.text, gap.target)) | {"synthetic_from": gap.pivot}
        self.counts[str(gap.direction)][translation.fault or KEPT] += 1
        if translation.fault:
            self.rejects.append({"reason": translation.fault} | record)
        else:
            self.kept[gap.direction].append(record)


def fill(gaps: Sequence[Gap], model: ModelSource, settings: MultiwaySettings, journal: Path) -> Filling:
    filling = Filling()
    if not gaps:
        return filling
    pivot, splitter = model.language(settings.pivot), Splitter.of(model)
    into = {code: Direction(pivot, model.language(code)) for code in {gap.direction.src for gap in gaps}}
    languages = [direction.tgt for direction in into.values()]
    warn_of_untrained(languages, model.trained_directions)
    checked = checking(model, _filter(model, settings.guard_model, languages))
    logger.info(f"Translating {len(gaps):,} sentences to fill the gaps.")
    pool = Pool(model, settings, settings, settings.devices, lenient=True)
    with closing(pool), journaled(pool.answer, journal, reuse_keys(model, settings, settings)) as answer:
        for part in batched(gaps, REQUESTS_IN_A_PART):
            requests = [Request(gap.pivot, into[gap.direction.src], f"A gap of {gap.direction}") for gap in part]
            translations = translate_drafts(checked(answer), [Draft(request, splitter) for request in requests])
            for gap, translation in zip(part, translations, strict=True):
                filling.add(gap, translation)
    return filling


def _filter(model: ModelSource, identifier: Path | None, languages: Sequence[str]) -> Guard:
    """It does not steer: a sentence that has to be forced is a poor one to learn from."""
    guard = Guard.of(model, identifier)
    if not identifier and not (guard.check and all(map(guard.check.knows, languages))):
        guard = Guard.of(model, datasets.fetch("lid"))
    return replace(guard, steers=False)
