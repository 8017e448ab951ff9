"""Families without a fast tokenizer: SentencePiece cuts the text, and a table of their own numbers the pieces."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from llama_recipes_ext import files
from llama_recipes_ext.data.tokens.language_tokens import MARIAN, LanguageTokens, check_apart
from llama_recipes_ext.data.tokens.seq2seq import Marks, Seq2SeqEncoder
from llama_recipes_ext.data.tokens.spelling import Spelling
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, find_language, language_name
from llama_recipes_ext.prompts import Template


class _Side(NamedTuple):
    cutter: Any
    numbers: Mapping[str, int]

    def encode(self, texts: Sequence[str], unknown: str) -> list[list[int]]:
        cut = (self.cutter.encode(text, out_type=str) for text in texts)
        return [[self.numbers.get(piece, self.numbers[unknown]) for piece in pieces] for pieces in cut]


class _TableEncoder(Seq2SeqEncoder):
    def __init__(self, tokenizer: Any, source: _Side, target: _Side, languages: LanguageTokens) -> None:
        self._source, self._target, self._unknown, self.languages = source, target, tokenizer.unk_token, languages
        self._spec = files.digest([source.numbers, target.numbers])
        self.end_id, self.unknown_id = tokenizer.eos_token_id, tokenizer.unk_token_id
        self.vocabulary_size = max(*source.numbers.values(), *target.numbers.values(), *languages.ids.values()) + 1
        controls = {*tokenizer.all_special_tokens, *languages.convention.tokens_in(target.numbers)}
        self._pieces = {number: piece for piece, number in target.numbers.items() if piece not in controls}

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(self._pieces, is_byte_level=False)

    def decode(self, sequences: Sequence[Sequence[int]]) -> list[str]:
        pieces = [[self._pieces[number] for number in ids if number in self._pieces] for ids in sequences]
        # SentencePiece leaves the space mark in a piece that only the other side has.
        return [self._target.cutter.decode(each).replace("▁", " ") for each in pieces]

    def sentences(self, texts: Sequence[str]) -> list[list[int]]:
        return self._source.encode(texts, self._unknown)

    def targets(self, texts: Sequence[str], templates: Sequence[Template]) -> list[list[int]]:
        return [[*ids, self.end_id] for ids in self._target.encode(texts, self._unknown)]


class M2M100Encoder(_TableEncoder):
    def __init__(self, tokenizer: Any) -> None:
        side = _Side(tokenizer.sp_model, tokenizer.encoder)
        super().__init__(
            tokenizer, side, side, LanguageTokens.among(tokenizer.lang_token_to_id, tokenizer.name_or_path)
        )


class MarianEncoder(_TableEncoder):
    """A model with several target languages reads `>>deu<< source`. Any other is told nothing."""

    def __init__(self, tokenizer: Any) -> None:
        name, numbers = tokenizer.name_or_path, tokenizer.encoder
        # Its vocabulary goes from frequent to rare.
        tokens = {token: numbers[token] for token in sorted(tokenizer.supported_language_codes, key=numbers.get)[::-1]}
        languages = LanguageTokens.among(tokens, name, [MARIAN]) if tokens else LanguageTokens(name, {}, MARIAN)
        target = _Side(tokenizer.spm_target, tokenizer.target_encoder if tokenizer.separate_vocabs else numbers)
        super().__init__(tokenizer, _Side(tokenizer.spm_source, numbers), target, languages)
        self.has_copy_view = bool(tokens)
        self._reads = _single_language(tokenizer.source_lang)
        self._writes = None if tokens else _single_language(tokenizer.target_lang)

    def marks(self, direction: Direction) -> Marks:
        sides = [("from", self._reads, direction.src), ("into", self._writes, direction.tgt)]
        for word, only, asked in sides if direction.src != direction.tgt else ():
            if only not in (None, asked.partition("_")[0]):
                raise XConstError(
                    f"{self.languages.model} translates only {word} {language_name(only)}, so not {direction}."
                )
        return super().marks(direction) if self.languages.ids else ([], [self.end_id])

    def check_apart(self, targets: Collection[str]) -> None:
        if self.languages.ids:
            super().check_apart(targets)
        else:
            check_apart(self.languages.model, dict.fromkeys(targets, ""))

    def _as_sources(self, texts: Sequence[str], targets: list[list[int]]) -> list[list[int]]:
        return self.sentences(texts)


def _single_language(stated: str | None) -> str | None:
    """None for a group, such as `mul`, `roa` or `ROMANCE`. No group has a code of two letters."""
    code = find_language(stated or "")
    return code if code and len(code) == 2 else None
