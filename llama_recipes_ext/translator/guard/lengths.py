"""What a run saw of lengths: how long its segments were, and how long a translation was beside its source."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import regex

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.stored import COPY_OR_REMOVE, stored_json
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.tokens.samples import MOST_PAIRS
from llama_recipes_ext.documents.sentences import Portion, sentences
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.regions import nearest

_FEWEST_PAIRS = 30  # that a direction's figures rest on
_HAN = regex.compile(r"\p{Han}")
_SYLLABLE = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_CUSHION = 30  # added to both sizes, since a word more or less says little about a short text
_DETOUR = 1.15  # widens the spread of a direction that is known only through a third language
_MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Ratio:
    """Of a translation's size to its source's. The defaults are for languages that a run never saw together."""

    typical: float = 1.0
    spread: float = 0.17  # the standard deviation of `deviation`

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Self:
        """By medians, which misaligned pairs do not move."""
        typical = float(np.median([size(pair.target) / size(pair.source) for pair in pairs]))
        deviations = [abs(cls(typical).deviation(pair.source, pair.target)) for pair in pairs]
        return cls(round(typical, 3), round(_MAD_TO_DEVIATION * float(np.median(deviations)), 3))

    def deviation(self, source: str, output: str) -> float:
        """The logarithm of the output's size over the expected one."""
        return math.log((size(output) + _CUSHION) / (self.typical * size(source) + _CUSHION))

    def reversed(self) -> "Ratio":
        return Ratio(1 / self.typical, self.spread)

    def then(self, other: "Ratio") -> "Ratio":
        return Ratio(self.typical * other.typical, max(self.spread, other.spread) * _DETOUR)


@dataclass(frozen=True)
class Lengths:
    portions: dict[str, Portion] = field(default_factory=dict)  # by language
    ratios: dict[str, Ratio] = field(default_factory=dict)  # by direction

    @classmethod
    def read(cls, path: Path | None) -> Self:
        """No file is a model of which nothing is known."""
        if path is None:
            return cls()
        with stored_json(path, COPY_OR_REMOVE) as stored:
            portions = {language: Portion(**each) for language, each in stored["portions"].items()}
            return cls(portions, {direction: Ratio(**each) for direction, each in stored["ratios"].items()})

    def write(self, path: Path) -> None:
        files.write_json(path, asdict(self))

    def updated(self, newer: "Lengths") -> "Lengths":
        return Lengths(self.portions | newer.portions, self.ratios | newer.ratios)

    def portion(self, language: str) -> Portion:
        return self.portions.get(nearest(language, self.portions), Portion())

    def ratio(self, direction: Direction) -> Ratio:
        """A zero-shot direction's follows from two that meet in a third language."""
        direction = Direction(nearest(direction.src, self.portions), nearest(direction.tgt, self.portions))
        if direct := self._seen(direction):
            return direct
        for middle in sorted(self.portions, key=lambda language: language != "en"):
            inward, onward = self._seen(Direction(direction.src, middle)), self._seen(Direction(middle, direction.tgt))
            if inward and onward:
                return inward.then(onward)
        return Ratio()

    def _seen(self, direction: Direction) -> Ratio | None:
        opposite = self.ratios.get(str(direction.reversed()))
        return self.ratios.get(str(direction)) or (opposite.reversed() if opposite else None)


def measured(pairs: Iterable[Pair]) -> Lengths:
    by_direction, by_language = defaultdict(list), defaultdict(list)
    for pair in pairs:
        by_direction[str(pair.direction)].append(pair)
        by_language[pair.direction.src].append(pair.source)
        by_language[pair.direction.tgt].append(pair.target)
    portions = {code: _portion(texts[:MOST_PAIRS], code) for code, texts in by_language.items()}
    return Lengths(portions, {name: Ratio.of(own) for name, own in by_direction.items() if len(own) >= _FEWEST_PAIRS})


def size(text: str) -> int:
    """In Latin letters, roughly, so that most languages come out alike."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * len(_HAN.findall(text)) + len(_SYLLABLE.findall(text))


def _portion(texts: Sequence[str], language: str) -> Portion:
    """A model learns to translate several sentences only if a good part of its segments has them."""
    count = np.percentile([len(sentences(text, language)) for text in texts], 75, method="lower")
    characters = np.percentile([len(text) for text in texts], 95, method="higher")
    return Portion(int(count), max(int(characters), Portion().characters))
