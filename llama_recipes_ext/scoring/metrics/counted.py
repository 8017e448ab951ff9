"""What sacrebleu's metrics share. Their counts add up, so chunks can go to all cores and into the cache."""

import unicodedata
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from llama_recipes_ext.data.reading.testsets import Segments
from llama_recipes_ext.files import digest
from llama_recipes_ext.scoring import sacrebleu_internals
from llama_recipes_ext.scoring.metrics.base import Floats, Metric, Translated

CHUNK_SEGMENTS = 500
# With less text than this, starting the worker processes takes longer than they save.
PARALLEL_CHARACTERS = 4_000_000
_MIXED_FORMS = 0.05  # of segments


class Chunk(NamedTuple):
    hypotheses: Sequence[str]
    references: Sequence[Sequence[str]]  # each is as long as the hypotheses
    language: str


class CountedMetric(Metric):
    reads = ("references",)
    slowness: ClassVar[int] = 1  # against BLEU

    @staticmethod
    def formula(language: str, references: int = 1) -> Any:
        """sacrebleu's metric. Its signature says how many `references` a segment has."""
        raise NotImplementedError

    @classmethod
    def count(cls, hypotheses: Sequence[str], references: Sequence[Sequence[str]], language: str) -> NDArray[Any]:
        """One row a segment, as sacrebleu counts them."""
        formula = cls.formula(language, len(references))
        return np.array(sacrebleu_internals.segment_counts(formula, hypotheses, references))

    def measure(self, every: Sequence[Translated], by_segment: bool) -> None:
        (figure,) = self.figures
        chunks = [list(_chunks(translated)) for translated in every]
        flat = [chunk for own in chunks for chunk in own]
        counts = self._count_all(flat) if by_segment else self._sums(flat)
        for translated, own in zip(every, chunks, strict=True):
            translated.statistics[figure] = np.vstack([next(counts) for _ in own]).astype(float)

    @classmethod
    def scores(cls, sums: Floats, language: str) -> Floats:
        formula = cls.formula(language)
        return np.array([sacrebleu_internals.score_of(formula, row) for row in sums.tolist()])

    def signature(self, segments: Segments) -> str:
        return str(self.formula(segments.direction.tgt, len(segments.all_references)).get_signature())

    def notes(self, every: Sequence[Translated]) -> list[str]:
        """sacrebleu compares code points, so é as one character does not match e with a combining accent."""
        return [
            f"In {each.segments.direction}, translations and references write accents in different Unicode forms "
            "(NFD and NFC), which lowers BLEU and chrF. Convert both to NFC."
            for each in every
            if abs(_decomposed_share(each.hypotheses) - _decomposed_share(each.segments.references)) > _MIXED_FORMS
        ]

    def _sums(self, chunks: Sequence[Chunk]) -> Iterator[Any]:
        formulas = (self.formula(chunk.language, len(chunk.references)).get_signature() for chunk in chunks)
        keys = [digest([own, each.hypotheses, *each.references]) for own, each in zip(formulas, chunks, strict=True)]
        known = self.cache.get(keys)
        missing = {key: chunk for key, chunk in zip(keys, chunks, strict=True) if key not in known}
        counted = self._count_all(list(missing.values()))
        fresh = {key: counts.sum(axis=0).tolist() for key, counts in zip(missing, counted, strict=True)}
        self.cache.put(fresh)
        return map((known | fresh).__getitem__, keys)

    def _count_all(self, chunks: Sequence[Chunk]) -> Iterator[NDArray[Any]]:
        size = sum(len(text) for chunk in chunks for side in (chunk.hypotheses, *chunk.references) for text in side)
        if size * self.slowness < PARALLEL_CHARACTERS:
            return (self.count(*chunk) for chunk in chunks)
        # joblib's workers are fresh processes: they inherit no CUDA state and do not run the caller's script again.
        from joblib import Parallel, cpu_count, delayed

        workers = Parallel(min(cpu_count(), len(chunks)), batch_size=1, pre_dispatch="all")
        return iter(workers(delayed(self.count)(*chunk) for chunk in chunks))


def _chunks(translated: Translated) -> Iterator[Chunk]:
    for start in range(0, len(translated.hypotheses), CHUNK_SEGMENTS):
        part = slice(start, start + CHUNK_SEGMENTS)
        references = [lines[part] for lines in translated.segments.all_references]
        yield Chunk(translated.hypotheses[part], references, translated.language)


def _decomposed_share(texts: Sequence[str]) -> float:
    return fmean(not unicodedata.is_normalized("NFC", text) for text in texts)
