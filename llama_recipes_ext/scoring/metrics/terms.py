"""Of a glossary's terms in the sources, the share that the translations use, in any inflection."""

from collections.abc import Sequence
from typing import ClassVar

from llama_recipes_ext.artifacts.digests import file_digest
from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.reading.glossary import read_glossary
from llama_recipes_ext.data.reading.testsets import Segments
from llama_recipes_ext.documents.terms import Glossary
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.base import Accuracy, Figure, Translated


class Terms(Accuracy):
    figures: ClassVar = {"terms": Figure("Terms %")}

    def __init__(self, settings: ScoringSettings, cache: ScoreCache) -> None:
        if not settings.terms:
            raise XConstError("The terms metric needs a glossary. Give --terms.")
        self._path, self._encoding = settings.terms.expanduser(), settings.encoding
        if not self._path.is_file():
            raise XConstError(f"There is no file {self._path}.")
        self._glossaries: dict[Direction, Glossary] = {}
        self._failures: dict[Direction, str] = {}

    @classmethod
    def is_configured(cls, settings: ScoringSettings) -> bool:
        return bool(settings.terms)

    def measure(self, every: Sequence[Translated], by_segment: bool) -> None:
        """A glossary need not have every direction."""
        super().measure(every, by_segment)
        if self._failures.keys() == self._glossaries.keys():
            raise XConstError(min(self._failures.values()))

    def notes(self, every: Sequence[Translated]) -> list[str]:
        return list(self._failures.values())

    def met(self, translated: Translated) -> list[list[bool]]:
        segments = translated.segments
        glossary = self._glossary(segments.stated or segments.direction)
        pairs = zip(segments.sources, translated.hypotheses, strict=True)
        return [[term.is_used_in(text) for term in glossary.terms_in(source)] for source, text in pairs]

    def signature(self, segments: Segments) -> str:
        return f"glossary:{self._path.name}|sha:{file_digest(self._path)[:12]}"

    def _glossary(self, direction: Direction) -> Glossary:
        if direction not in self._glossaries:
            try:
                terms = read_glossary(self._path, direction, self._encoding)
            except XConstError as error:
                terms, self._failures[direction] = [], str(error)
            self._glossaries[direction] = Glossary(terms, direction.src)
        return self._glossaries[direction]
