"""Text to token ids, the same way in training and in decoding."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from llama_recipes_ext import files
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.tokens.language_tokens import LanguageTokens
from llama_recipes_ext.data.tokens.spelling import Spelling
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.prompts import Template, fill

_LINE_FEED = re.compile("\n|Ċ|<0x0A>")  # as it is, and as byte-level and byte-fallback vocabularies spell it


@dataclass(frozen=True)
class EncodedPair:
    prompt_ids: list[int]
    copy_prompt_ids: list[int]
    target_ids: list[int]  # with the end token

    @property
    def longest_view(self) -> int:
        return max(len(self.prompt_ids), len(self.copy_prompt_ids)) + len(self.target_ids)


class TextEncoder:
    """Wraps a transformers tokenizer. A control token in a template is one; in a sentence it stays text."""

    def __init__(self, tokenizer: Any) -> None:
        if not hasattr(tokenizer, "backend_tokenizer") or tokenizer.eos_token_id is None:
            raise XConstError(f"{tokenizer.name_or_path} needs a fast tokenizer (tokenizer.json) with an end token.")
        self._spec: str = tokenizer.backend_tokenizer.to_str()
        added = tokenizer.backend_tokenizer.get_added_tokens_decoder()
        self._controls = {token.content: number for number, token in added.items() if token.special}
        self.end_id: int = tokenizer.eos_token_id
        self.start_ids = [number for number in tokenizer("a")["input_ids"][:1] if number == tokenizer.bos_token_id]
        self.vocabulary_size = tokenizer.backend_tokenizer.get_vocab_size()
        # A byte-level tokenizer needs no unknown token, and often gives that name to one of its controls.
        is_real = getattr(tokenizer.backend_tokenizer.model, "unk_token", True)
        self.unknown_id: int | None = tokenizer.unk_token_id if is_real else None

    def fingerprint(self) -> str:
        return files.digest([self._spec, self.start_ids, self.end_id])

    def knows(self, *sequences: Sequence[int]) -> bool:
        """False if one holds the token for characters that the vocabulary lacks."""
        return self.unknown_id is None or all(self.unknown_id not in ids for ids in sequences)

    def prompts(self, items: Sequence[tuple[Template, Direction, str]]) -> list[list[int]]:
        pieces = {template: self._split_at_controls(template.prompt) for template in {item[0] for item in items}}
        openings = _encode(self._opening, [fill(pieces[template][0], *rest) for template, *rest in items])  # type: ignore[arg-type]
        prompts = []
        for ids, (template, direction, source) in zip(openings, items, strict=True):
            for control, text in zip(pieces[template][1::2], pieces[template][2::2], strict=True):
                ids += [self._controls[control], *_encode(self._continuing, [fill(text, direction, source)])[0]]
            prompts.append(ids if ids[:1] == self.start_ids else self.start_ids + ids)
        return prompts

    def pairs(self, pairs: Sequence[Pair], templates: Sequence[Template]) -> list[EncodedPair]:
        """Both views of each pair under its own template. The target is tokenised once, for both."""
        items = list(zip(templates, pairs, strict=True))
        prompts = self.prompts([(template, pair.direction, pair.source) for template, pair in items])
        copies = self.prompts(
            [(template, Direction(pair.direction.tgt, pair.direction.tgt), pair.target) for template, pair in items]
        )
        return list(map(EncodedPair, prompts, copies, self.targets([pair.target for pair in pairs], templates)))

    def targets(self, texts: Sequence[str], templates: Sequence[Template]) -> list[list[int]]:
        """As the model writes them after any forced tokens, with the end token."""
        led = [template.target_lead + text for template, text in zip(templates, texts, strict=True)]
        return [[*ids, self.end_id] for ids in _encode(self._continuing, led)]

    def forced_ids(self, direction: Direction) -> list[int]:
        """What every translation in this direction must begin with."""
        return []

    @cached_property
    def line_breaks(self) -> list[int]:
        """The tokens that hold a line feed. No training target has one, so they end a translation."""
        pieces = self._opening.get_vocab().items()
        likely = sorted(number for piece, number in pieces if _LINE_FEED.search(piece))
        texts = self.decode([[number] for number in likely])
        return [number for number, text in zip(likely, texts, strict=True) if "\n" in text]

    @cached_property
    def spelling(self) -> Spelling:
        pieces = {
            token: piece for piece, token in self._opening.get_vocab().items() if piece.strip() not in self._controls
        }
        return Spelling(pieces, is_byte_level='"ByteLevel"' in json.dumps(json.loads(self._spec)["decoder"]))

    def lengths(self, texts: Sequence[str]) -> list[int]:
        return [len(ids) for ids in self.sentences(texts)]

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        return list(self._opening.decode_batch(sequences, skip_special_tokens=True))

    def sentences(self, texts: Sequence[str]) -> list[list[int]]:
        return _encode(self._opening, texts)

    @cached_property
    def _opening(self) -> Tokenizer:
        """Built on first use: a rank that finds the token cache never needs it."""
        return _plain_text_tokenizer(self._spec)

    @cached_property
    def _continuing(self) -> Tokenizer:
        """For text that follows other text: it gets none of the space that SentencePiece puts before a sentence."""
        spec = json.loads(self._spec)
        for stage in ("normalizer", "pre_tokenizer"):
            _drop_leading_space(spec[stage])
        return _plain_text_tokenizer(json.dumps(spec))

    def _split_at_controls(self, prompt: str) -> list[str]:
        """Text, control token, text, ..."""
        present = sorted((token for token in self._controls if token in prompt), key=len, reverse=True)
        return re.split(f"({'|'.join(map(re.escape, present))})", prompt) if present else [prompt]


class Seq2SeqEncoder(TextEncoder):
    """For an encoder-decoder model: a prompt is the encoder's input, and language tokens take the template's place."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        self.languages = LanguageTokens.among(self._controls, tokenizer.name_or_path)

    def fingerprint(self) -> str:
        return files.digest([self._spec, self.languages.ids, self.end_id])

    def prompts(self, items: Sequence[tuple[Template, Direction, str]]) -> list[list[int]]:
        sources = self.sentences([source for *_, source in items])
        return [self._input(direction, ids) for (_, direction, _), ids in zip(items, sources, strict=True)]

    def pairs(self, pairs: Sequence[Pair], templates: Sequence[Template]) -> list[EncodedPair]:
        sources, targets = self.sentences([p.source for p in pairs]), self.targets([p.target for p in pairs], templates)
        return [
            EncodedPair(
                self._input(pair.direction, source),
                self._input(Direction(pair.direction.tgt, pair.direction.tgt), target[:-1]),
                [*self.forced_ids(pair.direction), *target],
            )
            for pair, source, target in zip(pairs, sources, targets, strict=True)
        ]

    def targets(self, texts: Sequence[str], templates: Sequence[Template]) -> list[list[int]]:
        return [[*ids, self.end_id] for ids in self.sentences(texts)]

    def forced_ids(self, direction: Direction) -> list[int]:
        return self.languages.opening(direction)

    @cached_property
    def line_breaks(self) -> list[int]:
        """Such a model has no document to go on with."""
        return []

    def _input(self, direction: Direction, source: list[int]) -> list[int]:
        return [*self.languages.around(direction, source), self.end_id]

    @cached_property
    def _opening(self) -> Tokenizer:
        spec = json.loads(self._spec)
        if spec["model"]["type"] == "Unigram":
            # A unigram model matches every entry of its vocabulary. No piece of text holds a space, so these cannot.
            hidden = {token: f" {token}" for token in self._controls}
            spec["model"]["vocab"] = [[hidden.get(piece, piece), score] for piece, score in spec["model"]["vocab"]]
            for added in spec["added_tokens"]:
                added["content"] = hidden.get(added["content"], added["content"])
        return _plain_text_tokenizer(json.dumps(spec))


class M2M100Encoder(Seq2SeqEncoder):
    """M2M100 has no fast tokenizer: SentencePiece cuts the text, and a table of its own numbers the pieces."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer, self._spec = tokenizer, files.digest(tokenizer.encoder)
        self.languages = LanguageTokens.among(tokenizer.lang_token_to_id, tokenizer.name_or_path)
        self.end_id, self.vocabulary_size = tokenizer.eos_token_id, max(self.languages.ids.values()) + 1
        self.unknown_id = tokenizer.unk_token_id
        controls = set(tokenizer.all_special_ids)
        self._pieces = {number: piece for number, piece in tokenizer.decoder.items() if number not in controls}

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(self._pieces, is_byte_level=False)

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        pieces = [[self._pieces[number] for number in ids if number in self._pieces] for ids in sequences]
        return [self._tokenizer.sp_model.decode(each) for each in pieces]

    def sentences(self, texts: Sequence[str]) -> list[list[int]]:
        numbers, unknown = self._tokenizer.encoder, self._tokenizer.unk_token_id
        cut = (self._tokenizer.sp_model.encode(text, out_type=str) for text in texts)
        return [[numbers.get(piece, unknown) for piece in pieces] for pieces in cut]


def text_encoder(tokenizer: Any, config: Any) -> TextEncoder:
    if not config.is_encoder_decoder:
        return TextEncoder(tokenizer)
    return M2M100Encoder(tokenizer) if hasattr(tokenizer, "lang_token_to_id") else Seq2SeqEncoder(tokenizer)


def _plain_text_tokenizer(spec: str) -> Tokenizer:
    tokenizer = Tokenizer.from_str(spec)
    tokenizer.encode_special_tokens = True
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _encode(tokenizer: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def _drop_leading_space(stage: dict[str, Any] | None) -> None:
    if stage is None:
        return
    for key, off in (("prepend", ""), ("prepend_scheme", "never"), ("add_prefix_space", False)):
        if key in stage:
            stage[key] = off
    for inner in stage.get("normalizers", stage.get("pretokenizers", [])):
        _drop_leading_space(inner)
