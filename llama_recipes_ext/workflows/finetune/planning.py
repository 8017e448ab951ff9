"""From a finetune command's flags to the pairs that it trains on, under the defaults that suit them."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from llama_recipes_ext.config.fitting import Fitted, fitted_defaults, left_to_us
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.data.reading.rows import OTHER_DIRECTION
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.for_model import text_encoder
from llama_recipes_ext.data.tokens.seq2seq import Seq2SeqEncoder
from llama_recipes_ext.data.tokens.splits import split_pairs, tokenised
from llama_recipes_ext.data.tokens.vocabulary import vocabulary_folder
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.regions import Naming
from llama_recipes_ext.modeling import loading
from llama_recipes_ext.training.batching.mixture import EXTRAS, Mixture, load_extras
from llama_recipes_ext.training.distributed.ranks import Ranks
from llama_recipes_ext.workflows.finetune import run_folder
from llama_recipes_ext.workflows.finetune.preflight import Preflight
from llama_recipes_ext.workflows.finetune.run_folder import PlannedRun

logger = logging.getLogger(__name__)


def prepare(settings: FinetuneSettings, model: Preflight, ranks: Ranks) -> tuple[Any, PlannedRun]:
    """The tokenizer and the run. One that began before regions were kept apart goes on with the same pairs."""

    def under(chosen: FinetuneSettings) -> tuple[Any, PlannedRun]:
        tokenizer = load_tokenizer(chosen, model, ranks)
        return tokenizer, plan(chosen, model, text_encoder(tokenizer, model.config), ranks)

    if ranks.on_main(lambda: run_folder.predates_regions(settings.output_dir)):
        with suppress(XConstError):  # it is another run
            tokenizer, job = under(replace(settings, join_regions=True))
            if ranks.on_main(lambda: run_folder.earlier_run(job)):
                return tokenizer, job
    return under(settings)


def load_tokenizer(settings: FinetuneSettings, model: Preflight, ranks: Ranks) -> Any:
    if model.base:
        return loading.load_tokenizer(settings.tokenizer_name or model.base.name, settings.trust_remote_code)
    vocabulary = partial(vocabulary_folder, Corpus(settings), settings.vocab_size)
    ranks.on_main(vocabulary)  # first, since only this rank's messages show; a node with its own cache repeats it
    tokenizer = loading.load_tokenizer(str(vocabulary()))
    model.config.vocab_size = len(tokenizer)
    return tokenizer


def plan(given: FinetuneSettings, model: Preflight, encoder: TextEncoder, ranks: Ranks) -> PlannedRun:
    """A run that is already in the folder keeps the defaults that it began with."""

    def under(defaults: Fitted) -> PlannedRun:
        fitted = left_to_us(given, defaults)
        settings = replace(given, **fitted)
        pairs, validation = split_pairs(corpus, cache, settings, encoder)
        training = Mixture(pairs, extras, settings.sampling_temperature, halved=settings.multiway)
        record = ranks.on_main(lambda: run_folder.describe(settings, model, training, validation, ranks.size, fitted))
        return PlannedRun(settings, model, encoder, training, validation, record)

    if isinstance(encoder, Seq2SeqEncoder) and not encoder.has_copy_view and given.xconst_alpha:
        raise XConstError(
            f"{given.model_label} is not told its target language, so it has no copy view. Give --xconst_alpha 0."
        )
    extras = load_extras(given, encoder)
    corpus = Corpus(given, naming=Naming(model.start.languages) if model.start else Naming())
    cache = tokenised(corpus, given, encoder)
    if isinstance(encoder, Seq2SeqEncoder):
        encoder.check_apart({direction.tgt for direction in cache.directions})
    fresh = fitted_defaults(given, len(cache), model.shape.hidden)
    stored = ranks.on_main(lambda: run_folder.begun_with(given.output_dir))
    if stored is not None and left_to_us(given, stored) != left_to_us(given, fresh):
        with suppress(XConstError):  # it is another run, or holds out more pairs than this corpus has
            job = under(stored)
            if ranks.on_main(lambda: run_folder.earlier_run(job)):
                return job
    return under(fresh)


def report_data(job: PlannedRun) -> None:
    data = job.record.data
    logger.info(
        f"{data['pairs']:,} training pairs in {len(job.training.pairs.directions())} directions; "
        f"{data['validation_pairs']:,} for validation."
    )
    if fitted := data.get("fitted"):
        chosen = " ".join(f"--{name} {value}" for name, value in fitted.items())
        logger.info(f"Fitted to this corpus and model: {chosen}")
    for reason, count in data["skipped"].items():
        level = logging.INFO if reason == OTHER_DIRECTION else logging.WARNING
        logger.log(level, f"Left out {count:,}: {reason}.")
    for key in (key for key in EXTRAS if key in data):
        logger.info(f"{data[key]['count']:,} {key} are mixed in.")
        for reason, count in data[key]["skipped"].items():
            logger.warning(f"Left out {count:,} {key}: {reason}.")
    if mix := data.get("mix"):
        shares = (f"{name} {part['pairs'] / data['pairs']:.2%} -> {part['share']:.2%}" for name, part in mix.items())
        logger.info(f"Share of the data -> share of the draws: {', '.join(shares)}.")
