"""Text to token ids, the same way in training and in decoding."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from llama_recipes_ext import files
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.tokens.frames import Frame, chat_frame
from llama_recipes_ext.data.tokens.spelling import Spelling
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.prompts import Template, decoding_template, fill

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

    forced_start = False  # the forced token takes the place of the decoder's start token

    def __init__(self, tokenizer: Any) -> None:
        if not hasattr(tokenizer, "backend_tokenizer") or tokenizer.eos_token_id is None:
            raise XConstError(f"{tokenizer.name_or_path} needs a fast tokenizer (tokenizer.json) with an end token.")
        self._tokenizer = tokenizer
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

    def frame(self, template: Template) -> Frame:
        return (
            self._chat_frame if template.in_chat else Frame(self.start_ids, "", "", template.target_lead, self.end_id)
        )

    def ends(self, prompt_type: str) -> list[int]:
        """The token that training teaches a model to end with, and the tokenizer's own."""
        return [self.frame(decoding_template(prompt_type)).end_id, self.end_id]

    def prompts(self, items: Sequence[tuple[Template, Direction, str]]) -> list[list[int]]:
        frames = {template: self.frame(template) for template in {item[0] for item in items}}
        pieces = {template: self._split_at_controls(frames[template].around(template.prompt)) for template in frames}
        texts = [[fill(text, way, source) for text in pieces[template][::2]] for template, way, source in items]
        openings = _encode(self._opening, [own[0] for own in texts])
        later = list({text for own in texts for text in own[1:]})
        later_ids = dict(zip(later, _encode(self._continuing, later), strict=True)) if later else {}
        prompts = []
        for ids, own, (template, _, _) in zip(openings, texts, items, strict=True):
            for control, text in zip(pieces[template][1::2], own[1:], strict=True):
                ids += [self._controls[control], *later_ids[text]]
            start = frames[template].start_ids
            prompts.append(ids if ids[:1] == start else start + ids)
        return prompts

    def place_for_examples(self, prompt: list[int], template: Template) -> int:
        """Where the frame's part of a prompt ends."""
        frame = self.frame(template)
        if not frame.before:
            return len(frame.start_ids)
        (opening,) = self.prompts([(replace(template, prompt=""), Direction("en", "en"), "")])
        pairs = enumerate(zip(prompt, opening, strict=False))
        return next((place for place, (own, framing) in pairs if own != framing), len(opening))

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
        frames = list(map(self.frame, templates))
        led = [frame.target_lead + text for frame, text in zip(frames, texts, strict=True)]
        return [[*ids, frame.end_id] for frame, ids in zip(frames, _encode(self._continuing, led), strict=True)]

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
    def _chat_frame(self) -> Frame:
        return chat_frame(self._tokenizer)

    @cached_property
    def _opening(self) -> Tokenizer:
        """Built on first use: a rank that finds the token cache never needs it."""
        return plain_text_tokenizer(self._spec)

    @cached_property
    def _continuing(self) -> Tokenizer:
        """For text that follows other text: it gets none of the space that SentencePiece puts before a sentence."""
        spec = json.loads(self._spec)
        for stage in ("normalizer", "pre_tokenizer"):
            _drop_leading_space(spec[stage])
        return plain_text_tokenizer(json.dumps(spec))

    def _split_at_controls(self, prompt: str) -> list[str]:
        """Text, control token, text, ..."""
        present = sorted((token for token in self._controls if token in prompt), key=len, reverse=True)
        return re.split(f"({'|'.join(map(re.escape, present))})", prompt) if present else [prompt]


def plain_text_tokenizer(spec: str) -> Tokenizer:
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
