"""Translating a text in portions of the size that the model trained on. Given more, it leaves sentences out."""

import unicodedata
from dataclasses import dataclass
from typing import Self

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.documents.sentences import portions
from llama_recipes_ext.translator.guard.lengths import Lengths


@dataclass(frozen=True)
class Splitter:
    lengths: Lengths | None  # without them, every text stays whole

    @classmethod
    def of(cls, source: ModelSource, splits: bool = True) -> Self:
        return cls(Lengths.read(source.guard_file(runs.LENGTHS)) if splits else None)

    def pieces(self, line: str, language: str) -> list[str]:
        line = unicodedata.normalize("NFC", line)  # as models learnt to read it
        return [line] if self.lengths is None else portions(line, language, self.lengths.portion(language))
