"""Which encoder suits a model."""

from typing import Any

from llama_recipes_ext.config.architectures import T5_TYPES
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.language_tokens import MADLAD, MBART_25, MBART_50
from llama_recipes_ext.data.tokens.piece_tables import M2M100Encoder, MarianEncoder
from llama_recipes_ext.data.tokens.seq2seq import MadladEncoder, Seq2SeqEncoder, T5Encoder


def text_encoder(tokenizer: Any, config: Any) -> TextEncoder:
    if not config.is_encoder_decoder:
        return TextEncoder(tokenizer)
    if hasattr(tokenizer, "lang_token_to_id"):
        return M2M100Encoder(tokenizer)
    if hasattr(tokenizer, "spm_source"):
        return MarianEncoder(tokenizer)
    if config.model_type in T5_TYPES:
        language_tokens = MADLAD.tokens_in(tokenizer.get_vocab())
        return MadladEncoder(tokenizer, language_tokens) if language_tokens else T5Encoder(tokenizer)
    if config.model_type == "mbart":
        ends_with_language = tokenizer("a")["input_ids"][-1] != tokenizer.eos_token_id
        return Seq2SeqEncoder(tokenizer, [MBART_25 if ends_with_language else MBART_50])
    return Seq2SeqEncoder(tokenizer)
