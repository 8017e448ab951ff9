"""A llama-recipes custom dataset whose samples hold both XConST views.

Train on it with `llama_recipes_ext.training.llama_recipes.XConstModel` and `--batching_strategy padding`.
docs/reference/llama-recipes.md has a whole script.
"""

import logging
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.splits import load_splits
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.training.llama_recipes import PairedPrompts, collate

logger = logging.getLogger("llama_recipes_ext.dataset")

# Read from the dataset configuration where it has them. They mean what they mean to `xconst finetune`.
OPTIONS = [field.name for field in fields(CorpusSettings)]
OPTIONS += ["prompt_type", "context_length", "seed", "run_validation", "validation_path"]


def get_custom_dataset(dataset_config: Any, tokenizer: Any, split: str) -> PairedPrompts:
    if split not in ("train", "validation"):
        raise XConstError(f"The splits are train and validation, not {split!r}.")
    values = {name: getattr(dataset_config, name, None) for name in OPTIONS}
    words = [f"--{name}={value}" for name, value in values.items() if value not in (None, "")]
    training, validation = load_splits(parse_flags(FinetuneSettings, words), TextEncoder(tokenizer))
    if split == "train":
        for reason, count in training.cache.skipped.items():
            logger.warning(f"Left out {count:,}: {reason}.")
        return PairedPrompts(training)
    if not validation:
        raise XConstError(
            f"There are no validation pairs beside the {len(training):,} for training: 1% are held out, and none "
            "when run_validation is off. Set validation_path, or do not ask for the validation split."
        )
    return PairedPrompts(validation)


def get_data_collator(tokenizer: Any) -> Callable[..., Any]:
    return collate
