"""The data of each target language's specialist, with development pairs that the general model has not seen."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.sentence_hashes import hashes_of
from llama_recipes_ext.artifacts.sentence_hashes import read as read_hashes
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.splits import load_splits
from llama_recipes_ext.languages.codes import Direction, language_name
from llama_recipes_ext.languages.regions import Naming

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    language: str
    directions: list[Direction]
    pairs: int
    development: list[Pair]


@dataclass(frozen=True)
class DataDigests:
    sentences: str
    tokens: str


def tasks_by_language(
    settings: FinetuneSettings, general: ModelSource, encoder: TextEncoder
) -> tuple[dict[str, Target], DataDigests]:
    """One for each target language in the data, and digests of that data."""
    run = general.run
    assert run is not None
    # Split as the run did, so that the same data gives the pairs that it held out.
    as_the_run = {name: run.settings[name] for name in ("prompt_type", "context_length", "seed")}
    as_the_run["validation_pairs"] = None if settings.validation_path else run.settings.get("validation_pairs")
    training, validation = load_splits(
        replace(settings, keep_best=False, **as_the_run), encoder, Naming(general.languages)
    )
    fingerprint, held_out = training.fingerprint(), validation.texts()
    seen = np.isin(hashes_of(pair.target for pair in held_out), read_hashes(general.folder))
    sizes = {direction: len(places) for direction, places in training.by_direction().items()}
    tasks = {}
    for language in sorted({direction.tgt for direction in sizes}):
        directions = [direction for direction in sizes if direction.tgt == language]
        own = [(pair, known) for pair, known in zip(held_out, seen, strict=True) if pair.direction in directions]
        development = _development(language, own, held_out_by_the_run=fingerprint == run.data["fingerprint"])
        tasks[language] = Target(language, directions, sum(map(sizes.__getitem__, directions)), development)
    sentences = fingerprint + validation.fingerprint()
    return tasks, DataDigests(sentences, sentences + training.token_digest() + validation.token_digest())


def _development(language: str, pairs: list[tuple[Pair, bool]], held_out_by_the_run: bool) -> list[Pair]:
    """Each pair comes with whether the run trained on its target sentence, in this pair or another."""
    fresh = [pair for pair, seen in pairs if not seen]
    if 2 * len(fresh) >= len(pairs) or not held_out_by_the_run:
        return fresh
    logger.warning(
        f"The run held out the development pairs into {language_name(language)}, but trained on most of their "
        "sentences in other pairs, as multi-way data has it. A --validation_path with new sentences judges better."
    )
    return [pair for pair, _ in pairs]
