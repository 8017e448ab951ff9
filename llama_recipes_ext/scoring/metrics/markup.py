"""Of the segments with tags or placeholders, the share whose translation has just those, rightly nested."""

from typing import ClassVar

from llama_recipes_ext.data.reading.testsets import Segments
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.scoring.metrics.base import Accuracy, Figure, Translated


class Markup(Accuracy):
    figures: ClassVar = {"markup": Figure("Markup %")}

    def met(self, translated: Translated) -> list[list[bool]]:
        pairs = zip(map(Skeleton, translated.segments.sources), translated.hypotheses, strict=True)
        return [[skeleton.accepts(text)] if skeleton.codes else [] for skeleton, text in pairs]

    def signature(self, segments: Segments) -> str:
        return "per:segment"
