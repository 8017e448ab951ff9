"""The sentences worth reading: each system's worst, and those that moved most against the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.scoring.comparison.paired import Outputs
from llama_recipes_ext.scoring.metrics.base import Floats, Translated
from llama_recipes_ext.scoring.metrics.chrf import Chrf, sentence_chrf
from llama_recipes_ext.scoring.metrics.counted import CHUNK_SEGMENTS

_PER_DIRECTION = 3  # or one hopeless direction would fill every list


@dataclass(frozen=True)
class Example:
    direction: Direction
    index: int
    outputs: Outputs
    chrf: dict[str, float]


@dataclass(frozen=True)
class Selection:
    system: str
    kind: Literal["worst", "losses", "gains"]
    examples: list[Example]


def select_examples(directions: Mapping[Direction, Outputs], count: int) -> list[Selection]:
    """By sentence-level chrF, which means something on one sentence, and in every script."""
    if not count or not directions:
        return []
    chrf = {way: {name: _sentence_chrf(own) for name, own in each.items()} for way, each in directions.items()}
    baseline, *others = next(iter(directions.values()))

    def lowest(keys: Mapping[Direction, Floats], below: float) -> list[Example]:
        quota, found = max(_PER_DIRECTION, -(-count // len(keys))), []
        for direction, key in keys.items():
            # Among equally bad translations, that of a longer sentence says more.
            lengths = np.array([len(text.strip()) for text in directions[direction][baseline].segments.references])
            order = np.lexsort((-lengths, key))
            chosen = order[(lengths[order] > 0) & (key[order] < below)][:quota].tolist()
            found += [(key[index], -lengths[index], direction, index) for index in chosen]
        return [
            Example(way, index, directions[way], {system: float(each[index]) for system, each in chrf[way].items()})
            for *_, way, index in sorted(found)[:count]
        ]

    selections = [
        Selection(system, "worst", lowest({way: each[system] for way, each in chrf.items()}, 100))
        for system in [*others, baseline]
    ]
    for system in others:
        changes = {way: each[system] - each[baseline] for way, each in chrf.items()}
        selections.append(Selection(system, "losses", lowest(changes, 0)))
        selections.append(Selection(system, "gains", lowest({way: -change for way, change in changes.items()}, 0)))
    return [selection for selection in selections if selection.examples]


def _sentence_chrf(output: Translated) -> Floats:
    if "chrf" in output.statistics:
        return Chrf.scores(output.statistics["chrf"], output.language)
    hypotheses, references = output.hypotheses, output.segments.references
    chunks = (slice(start, start + CHUNK_SEGMENTS) for start in range(0, len(hypotheses), CHUNK_SEGMENTS))
    return np.concatenate([sentence_chrf(hypotheses[chunk], references[chunk]) for chunk in chunks])
