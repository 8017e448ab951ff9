"""Real test sentences, each with the text whose length its translation is held to."""

import random
from collections.abc import Callable
from typing import NamedTuple

from llama_recipes_ext.data.reading.testsets import load_testset
from llama_recipes_ext.languages.codes import Direction


class Line(NamedTuple):
    direction: Direction
    source: str
    reference: str


def lines_of(name: str, *directions: str) -> list[Line]:
    segments = load_testset(name, directions).segments.values()
    return [
        Line(each.direction, *pair) for each in segments for pair in zip(each.sources, each.references, strict=True)
    ]


def _sample(count: int, *directions: str) -> list[Line]:
    return random.Random(0).sample(lines_of("wmt22", *directions), count)


def _paragraphs(count: int) -> list[Line]:
    """Consecutive sentences, joined until the English side has 1,400 characters: over 300 tokens."""
    lines, paragraphs = iter(lines_of("wmt22", "de-en")), []
    for _ in range(count):
        direction, source, reference = next(lines)
        while len(reference) < 1400:
            line = next(lines)
            source, reference = f"{source} {line.source}", f"{reference} {line.reference}"
        paragraphs.append(Line(direction, source, reference))
    return paragraphs


def _pivot(count: int) -> list[Line]:
    """The twelve zero-shot directions. Both legs are held to the length of the English text."""
    english = load_testset("flores", ["de-en"]).segments[Direction("de", "en")].references
    segments = load_testset("flores", limit=max(count // 12, 1)).segments.values()
    return [Line(each.direction, *pair) for each in segments for pair in zip(each.sources, english, strict=False)]


TEXTS: dict[str, Callable[[int], list[Line]]] = {
    "wmt22": _sample,
    "german": lambda count: _sample(count, "de-en", "en-de"),
    "paragraphs": _paragraphs,
    "pivot": _pivot,
}
