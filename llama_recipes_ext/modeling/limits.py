"""Where a model's text ends."""

from typing import Any


def end_tokens(model: Any, taught: list[int]) -> list[int]:
    """Those that training teaches, and any others that the model stops at."""
    own = model.generation_config.eos_token_id
    return list(dict.fromkeys([*taught, *([] if own is None else [own] if isinstance(own, int) else own)]))


def barred_tokens(config: Any) -> list[int]:
    """Marian's padding token was added after training, and would often be the likeliest."""
    return [config.pad_token_id] if config.model_type == "marian" else []


def context_limit(config: Any) -> int | None:
    stated = getattr(config.get_text_config(), "max_position_embeddings", None)
    return stated if stated and stated > 0 else None


def decoding_limit(config: Any) -> int:
    """A model that states no limit gets one too."""
    return context_limit(config) or 2**15
