"""A joint SentencePiece vocabulary for a model trained from scratch, as a tokenizer that transformers loads."""

import heapq
import io
import logging
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import caches
from llama_recipes_ext.config.architectures import PAPER_VOCABULARY
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.data.tokens.language_tokens import language_token
from llama_recipes_ext.errors import XConstError

logger = logging.getLogger(__name__)

CONTROLS = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>"}  # in M2M100's order, which CTranslate2 needs
CONTROL_IDS = {name: number for number, name in enumerate(CONTROLS)}
_VERSION = 1
_MOST_SENTENCES = 1_000_000
_MOST_CHARACTERS = 1000  # of one sentence
_CHARACTERS_A_PIECE = 200  # with less text than this, most pieces would be too rare to learn


def vocabulary_folder(corpus: Corpus, size: int | None) -> Path:
    """Trains the vocabulary unless it is cached. Of several processes, one trains and the others wait."""

    def build(folder: Path) -> None:
        _save(_fast_tokenizer(train_pieces(sample_sentences(corpus, _MOST_SENTENCES), size)), folder)

    return caches.cached(caches.entry_path("vocabularies", [_VERSION, corpus.cache_key(), size]), build)


def sample_sentences(corpus: Corpus, most: int) -> dict[str, list[str]]:
    """Distinct sentences by language, each language up to an equal part of `most`, whatever the corpus's order."""
    kept: dict[str, set[str]] = defaultdict(set)
    for row, routes in corpus.rows():
        for column in {column for _, *columns in routes for column in columns}:
            language = row.languages[column]
            kept[language].add(row.texts[column][:_MOST_CHARACTERS])
            if len(kept[language]) > 2 * most // len(kept):
                kept = defaultdict(set, {code: set(_drawn(texts, most // len(kept))) for code, texts in kept.items()})
    if not kept:
        raise XConstError(f"No pair is left. Left out: {dict(corpus.skipped) or 'nothing; the data is empty'}.")
    return {language: _drawn(kept[language], most // len(kept)) for language in sorted(kept)}


def train_pieces(sample: dict[str, list[str]], size: int | None) -> SentencePieceProcessor:
    """BPE, whose integer counts give the same pieces on any machine. Text is not normalised, and bytes back it up."""
    sentences = [sentence for texts in sample.values() for sentence in texts]
    wanted, proto = size or _suitable_size(sentences, len(sample)), io.BytesIO()
    control_ids: dict[str, Any] = {f"{name}_id": number for name, number in CONTROL_IDS.items()}
    logger.info(f"Training a vocabulary of up to {wanted:,} pieces on {len(sentences):,} sentences.")
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=proto,
            model_type="bpe",
            vocab_size=wanted,
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            control_symbols=[language_token(language) for language in sample],
            minloglevel=2,
            **control_ids,
        )
    except RuntimeError as error:
        cause = str(error).rpartition("] ")[2].partition(" Increase")[0]
        raise XConstError(f"No vocabulary of {wanted:,} pieces fits this data: {cause} Raise --vocab_size.") from None
    return SentencePieceProcessor(model_proto=proto.getvalue())


def _drawn(texts: set[str], count: int) -> list[str]:
    return heapq.nsmallest(count, texts, key=lambda text: (zlib.crc32(text.encode()), text))


def _suitable_size(sentences: list[str], languages: int) -> int:
    alphabet = len({character for sentence in sentences for character in sentence}) + 1
    size = len(CONTROLS) + languages + 256 + alphabet + sum(map(len, sentences)) // _CHARACTERS_A_PIECE
    return min(-(-size // 128) * 128, PAPER_VOCABULARY)  # matrix kernels like round sizes


def _fast_tokenizer(pieces: SentencePieceProcessor) -> Tokenizer:
    numbers = {pieces.id_to_piece(number): number for number in range(len(pieces))}
    controls = [piece for piece, number in numbers.items() if pieces.is_control(number) or pieces.is_unknown(number)]
    learnt = {piece for piece, number in numbers.items() if piece not in controls and not pieces.is_byte(number)}
    # SentencePiece joins any two neighbours that spell a piece, earlier pieces first.
    cuts = ((piece[:cut], piece[cut:]) for piece in numbers if piece in learnt for cut in range(1, len(piece)))
    merges = [halves for halves in cuts if learnt.issuperset(halves)]
    tokenizer = Tokenizer(models.BPE(numbers, merges, unk_token=CONTROLS["unk"], byte_fallback=True))
    tokenizer.add_special_tokens([AddedToken(token, lstrip=True, special=True) for token in controls])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    end = CONTROLS["eos"]
    tokenizer.post_processor = processors.TemplateProcessing(f"$A {end}", special_tokens=[(end, numbers[end])])
    steps: list[Any] = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


def _save(tokenizer: Tokenizer, folder: Path) -> None:
    tokenizer.save(str(folder / "tokenizer.json"))
    named = {f"{name}_token": token for name, token in CONTROLS.items()}
    files.write_json(folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast", **named})
