"""Opening a model and its tokenizer without transformers, whose import takes longer than a sentence's translation."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from llama_recipes_ext.artifacts.model_identity import weight_files
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.modeling.lean.config import LeanConfig
from llama_recipes_ext.modeling.lean.model import LeanModel
from llama_recipes_ext.modeling.lean.steps import Steps
from llama_recipes_ext.modeling.lean.weights import Unusual, Weights

# transformers and peft then either load the model or say what is wrong with it.
_NOT_OURS = (Unusual, OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError)


def lean_model(source: ModelSource, dtype: torch.dtype, steps: Steps) -> LeanModel | None:
    whole = source.base or source
    try:
        config = LeanConfig.read(whole.folder)
        if config is None or not (weight_files(whole) and (whole is source or weight_files(source))):
            return None
        return LeanModel(config, Weights(whole.folder, source.folder if source.base else None), dtype, steps)
    except _NOT_OURS:
        return None


class SavedTokenizer:
    """One that a run has saved, and so needs none of the repairs that transformers makes on loading."""

    def __init__(self, folder: Path) -> None:
        self.name_or_path, self.backend_tokenizer = str(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
        stated = json.loads((folder / "tokenizer_config.json").read_bytes())
        named = (stated.get(f"{role}_token") for role in ("bos", "eos", "unk"))
        ids = [None if token is None else self.backend_tokenizer.token_to_id(token) for token in named]
        self.bos_token_id, self.eos_token_id, self.unk_token_id = ids

    @classmethod
    def of(cls, source: ModelSource) -> "SavedTokenizer | None":
        if not source.run or source.tokenizer != source.name:
            return None
        try:
            return cls(source.folder)
        except Exception:  # the tokenizers library raises nothing more exact
            return None

    def __call__(self, text: str) -> dict[str, Any]:
        return {"input_ids": self.backend_tokenizer.encode(text).ids}

    @property
    def chat_template(self) -> Any:
        return self._in_transformers.chat_template

    def get_chat_template(self) -> str:
        return self._in_transformers.get_chat_template()

    def apply_chat_template(self, *messages: Any, **options: Any) -> Any:
        return self._in_transformers.apply_chat_template(*messages, **options)

    @cached_property
    def _in_transformers(self) -> Any:
        from llama_recipes_ext.modeling.loading import load_tokenizer

        return load_tokenizer(self.name_or_path)
