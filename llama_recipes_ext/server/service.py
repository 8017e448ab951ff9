"""What the API's calls do, from their parameters to their JSON. These block, and run in threads of their own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from fastapi import HTTPException

from llama_recipes_ext.config.translation import ServeSettings
from llama_recipes_ext.documents.layout import Line, lines, reassemble
from llama_recipes_ext.languages.codes import Direction, has_letters, parse_language
from llama_recipes_ext.server.catalogue import Catalogue, offered, public_code
from llama_recipes_ext.server.detection import Detector
from llama_recipes_ext.server.fields import Fields, invalid, required_text, texts_in
from llama_recipes_ext.server.sharing import SharedBatches
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.pipeline import Draft, translate_drafts
from llama_recipes_ext.translator.requests import Answer, Request, Translation

_DETECTION_CHARACTERS = 2000
_SURE = 0.9


class Service:
    def __init__(
        self,
        batches: SharedBatches,
        guard: Callable[[Answer], Answer],
        splitter: Splitter,
        catalogue: Catalogue,
        detector: Detector | None,
        settings: ServeSettings,
    ) -> None:
        self.batches, self.catalogue, self.detector, self.settings = batches, catalogue, detector, settings
        self.guard, self.pivot = guard, settings.pivot and parse_language(settings.pivot)
        self.splitter = splitter
        self.max_texts = min(settings.max_texts, settings.max_queue)  # more could never be let in
        self.queued, self._counting = 0, threading.Lock()

    def translate(self, fields: Fields, gone: threading.Event) -> dict[str, Any]:
        texts, source = texts_in(fields, self.max_texts), required_text(fields, "source")
        target = offered(required_text(fields, "target"), self.catalogue.targets)
        if fields.get("format") not in (None, "", "text"):
            raise HTTPException(400, "Only format=text is supported: the model would not keep HTML markup intact")
        auto = source.lower() == "auto"
        found = [self._detect(text) for text in texts] if auto else []
        sources = [code for code, _ in found] or [offered(source, self.catalogue.sources)] * len(texts)
        results = self._translate_texts(texts, [Direction(code, target) for code in sources], gone)
        columns: dict[str, list[Any]] = {
            "translatedText": [
                reassemble(text, [(segment, translation.text) for segment, translation in result])
                for text, result in zip(texts, results, strict=True)
            ],
            "faults": [
                [{"line": segment.number, "fault": each.fault} for segment, each in result if each.fault]
                for result in results
            ],
        }
        if auto:
            for faults, (code, probability) in zip(columns["faults"], found, strict=True):
                if code == target and 0 < probability < _SURE:  # it came back as it was, perhaps wrongly
                    faults.append({"line": 1, "fault": "copy"})
            columns["detectedLanguage"] = [_detection(*each) for each in found]
        return columns if isinstance(fields["q"], list) else {name: column[0] for name, column in columns.items()}

    def detect(self, fields: Fields, gone: threading.Event) -> list[dict[str, Any]]:
        return [_detection(*self._detect(required_text(fields, "q")))]

    def _detect(self, text: str) -> tuple[str, float]:
        if self.detector is None:
            raise HTTPException(400, "This server detects no languages (it has no --lid_model). Name the source")
        return self.detector.likeliest(text.strip()[:_DETECTION_CHARACTERS], self.catalogue.sources)

    def _translate_texts(
        self, texts: list[str], directions: list[Direction], gone: threading.Event
    ) -> list[list[tuple[Line, Translation]]]:
        work = self._segments(texts, directions)
        requests = [Request(part.text, directions[index], _place(index, part, len(texts))) for index, part in work]
        drafts = [Draft(request, self.splitter) for request in requests]
        sentences = [sentence for draft in drafts for sentence in draft.requests]
        self._check_count(len(sentences))
        for sentence in sentences:
            if len(sentence.text.strip()) > self.settings.max_characters:
                raise invalid(f"{sentence.place}: a sentence exceeds text limit ({self.settings.max_characters})")
        with self._room_for(len(sentences)):
            translations = translate_drafts(self.guard(partial(self.batches.answer, gone=gone)), drafts, self.pivot)
        results: list[list[tuple[Line, Translation]]] = [[] for _ in texts]
        for (index, segment), translation in zip(work, translations, strict=True):
            results[index].append((segment, translation))
        return results

    def _segments(self, texts: list[str], directions: list[Direction]) -> list[tuple[int, Line]]:
        """Those that need translating, each with its text's index. Rules and numbers on a line of their own do not."""
        every = ((index, segment) for index, text in enumerate(texts) for segment in lines(text))
        found = list(islice(every, self.max_texts + 1))
        self._check_count(len(found))
        return [
            (index, segment)
            for index, segment in found
            if directions[index].src != directions[index].tgt and has_letters(segment.text)
        ]

    def _check_count(self, count: int) -> None:
        if count > self.max_texts:
            raise invalid(f"request exceeds text limit ({self.max_texts} lines or sentences)")

    @contextmanager
    def _room_for(self, count: int) -> Iterator[None]:
        """Held for the whole request, so that one is never turned away halfway through a pivot."""
        with self._counting:
            if self.queued + count > self.settings.max_queue:
                raise HTTPException(503, "The queue is full. Try again shortly", {"Retry-After": "1"})
            self.queued += count
        try:
            yield
        finally:
            with self._counting:
                self.queued -= count


def _detection(code: str, probability: float) -> dict[str, Any]:
    return {"confidence": round(100 * probability, 1), "language": public_code(code)}


def _place(index: int, segment: Line, texts: int) -> str:
    return f"line {segment.number}" if texts == 1 else f"text {index + 1}, line {segment.number}"
