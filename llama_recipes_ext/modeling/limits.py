"""Where a model's text ends."""

from typing import Any


def end_tokens(model: Any, tokenizer_end: int) -> list[int]:
    """The tokenizer's end token, which training teaches, and any others that the model stops at."""
    own = model.generation_config.eos_token_id
    return list(dict.fromkeys([tokenizer_end, *([] if own is None else [own] if isinstance(own, int) else own)]))


def context_limit(config: Any) -> int | None:
    return getattr(config.get_text_config(), "max_position_embeddings", None)
