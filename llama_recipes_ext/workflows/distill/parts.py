"""A teacher's translations of stored sentences, made part by part and sorted into a corpus and its rejects."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.stored import REMOVE_AND_REPEAT, stored_json
from llama_recipes_ext.data.formats.records.writing import directed_record, write_records
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.journal import journaled
from llama_recipes_ext.translator.pivot import through_pivot
from llama_recipes_ext.translator.requests import Answer, Request, translate_all
from llama_recipes_ext.workflows.distill.source_text import SentenceStore
from llama_recipes_ext.workflows.made_pairs import KEPT, REQUESTS_IN_A_PART

CORPUS, REJECTS, WORK = "corpus", "rejects", "work"


@dataclass(frozen=True)
class Part:
    """Some sentences of one language, into all its targets: with a pivot, each goes into that only once."""

    language: str
    start: int
    stop: int
    targets: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.language}.{self.start:010}"

    @property
    def files(self) -> list[str]:
        """All that may be written for it."""
        sorted_into = [f"{place}/{self.name}.jsonl" for place in (CORPUS, REJECTS)]
        return [*sorted_into, f"{WORK}/{self.name}.json", f"{WORK}/{self.name}.journal"]


def parts_of(directions: Sequence[Direction], sizes: Mapping[str, int]) -> Iterator[Part]:
    for language, size in sizes.items():
        if targets := tuple(direction.tgt for direction in directions if direction.src == language):
            step = max(REQUESTS_IN_A_PART // len(targets), 1)
            yield from (Part(language, start, min(start + step, size), targets) for start in range(0, size, step))


@dataclass(frozen=True)
class PartStore:
    folder: Path

    @property
    def sentences(self) -> SentenceStore:
        return SentenceStore(self.folder / WORK / "sentences.sqlite")

    def is_done(self, part: Part) -> bool:
        return self._tally(part).exists()

    def counts(self, part: Part) -> dict[str, dict[str, int]]:
        """By direction, then by outcome."""
        with stored_json(self._tally(part), REMOVE_AND_REPEAT) as stored:
            return dict(stored["counts"])

    def make(self, part: Part, answer: Answer, pivot: str | None, check: LanguageIdentifier) -> None:
        texts = self.sentences.read(part.language, part.start, part.stop)
        requests = [
            Request(text, direction, f"{direction}, sentence {number}")
            for direction in (Direction(part.language, target) for target in part.targets)
            for number, text in enumerate(texts, part.start + 1)
        ]
        journal = self.folder / WORK / f"{part.name}.journal"
        with journaled(answer, journal, ["teacher"]) as remembering:  # the folder's plan says which teacher
            translations = through_pivot(partial(translate_all, remembering), requests, pivot)
        guard = Guard(check, trained=None, steers=False)
        kept, rejects = [], []
        counts: dict[str, Counter[str]] = {}
        for request, translation in zip(requests, translations, strict=True):
            reason = guard.fault_in(translation, request.text, request.direction)
            record = directed_record(Pair(request.direction, request.text, translation.text))
            counts.setdefault(str(request.direction), Counter())[reason or KEPT] += 1
            if reason:
                rejects.append({"reason": reason} | record)
            else:
                kept.append(record)
        for place, records in ((CORPUS, kept), (REJECTS, rejects)):
            if records:
                write_records(self.folder / place / f"{part.name}.jsonl", records)
        files.write_json(self._tally(part), {"counts": counts})
        files.remove(journal)

    def _tally(self, part: Part) -> Path:
        return self.folder / WORK / f"{part.name}.json"
