"""Documents through the pipeline, within the server's limits."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from fastapi import HTTPException

from llama_recipes_ext.config.translation import ServeSettings
from llama_recipes_ext.documents.document import Document
from llama_recipes_ext.languages.codes import Direction, has_letters
from llama_recipes_ext.server.fields import invalid
from llama_recipes_ext.server.sharing import SharedBatches
from llama_recipes_ext.translator.aids import Aids
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.pipeline import Draft, drafts_of, translate_drafts
from llama_recipes_ext.translator.requests import Answer, Translation


class Task(NamedTuple):
    name: str  # for messages
    document: Document
    direction: Direction


class Work:
    def __init__(
        self,
        batches: SharedBatches,
        checked: Callable[[Answer], Answer],
        splitter: Splitter,
        pivot: str | None,
        settings: ServeSettings,
    ) -> None:
        self._batches, self._checked, self._splitter, self._pivot = batches, checked, splitter, pivot
        self.settings = settings
        self.max_texts = min(settings.max_texts, settings.max_queue)  # more could never be let in
        self.queued, self._counting = 0, threading.Lock()

    def translate(self, tasks: Sequence[Task], gone: threading.Event) -> list[list[Translation]]:
        """For each task, one translation a segment."""
        self._check_count(sum(len(task.document.segments) for task in tasks))
        drafts = [list(drafts_of(each.document, each.name, each.direction, self._splitter, Aids())) for each in tasks]
        decoded = iter(self._decoded([draft for own in drafts for draft in own if _needs_the_model(draft)], gone))
        return [
            [next(decoded) if _needs_the_model(draft) else Translation(draft.whole.text) for draft in own]
            for own in drafts
        ]

    def _decoded(self, drafts: Sequence[Draft], gone: threading.Event) -> list[Translation]:
        sentences = [sentence for draft in drafts for sentence in draft.requests]
        self._check_count(len(sentences))
        for sentence in sentences:
            if len(sentence.text.strip()) > self.settings.max_characters:
                raise invalid(f"{sentence.place}: a sentence exceeds text limit ({self.settings.max_characters})")
        with self._room_for(len(sentences)):
            return translate_drafts(self._checked(partial(self._batches.answer, gone=gone)), drafts, self._pivot)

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


def _needs_the_model(draft: Draft) -> bool:
    """Rules and numbers on a line of their own do not."""
    direction = draft.whole.direction
    return direction.src != direction.tgt and has_letters(draft.whole.text)
