"""The Python interface."""

import threading
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.fields import Settings
from llama_recipes_ext.config.translation import DecodingSettings, SystemSettings
from llama_recipes_ext.documents.layout import without_breaks
from llama_recipes_ext.errors import XConstError, did_you_mean
from llama_recipes_ext.languages.codes import Direction, parse_regional
from llama_recipes_ext.translator.aids import Aids, Entries, glossary_of, memory_of
from llama_recipes_ext.translator.backends.registry import Backend, load_backend
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.pipeline import Draft, checking, translate_drafts
from llama_recipes_ext.translator.requests import Request, Translation, warn_of_faults, warn_of_untrained


class Translator:
    """`Translator.load(run).translate(["Guten Morgen."], src="de", tgt="fr")`"""

    def __init__(self, backend: Backend, source: ModelSource, guard: Guard) -> None:
        self.backend, self.source, self.guard = backend, source, guard
        self.splitter = Splitter.of(source)
        self._turn = threading.Lock()  # calls share one cache

    @classmethod
    def load(
        cls, model: str | Path, *, device: str | None = None, guard_model: str | Path | None = None, **options: Any
    ) -> "Translator":
        """Options: `dtype`, `quantization`, `trust_remote_code`, `base_model`, and `endpoint` with its own."""
        settings = _settings(SystemSettings, {"model": str(model), **options})
        source = ModelSource.of(settings)
        guard = Guard.of(source, Path(guard_model) if guard_model else None)
        return cls(load_backend(source, settings, device and str(device)), source, guard)

    def translate(
        self, texts: Sequence[str], src: str | Sequence[str], tgt: str | Sequence[str], **options: Any
    ) -> list[str]:
        """One line of text for each of `texts`. It takes the options of `translations`."""
        return [translation.text for translation in self.translations(texts, src, tgt, **options)]

    def translations(
        self,
        texts: Sequence[str],
        src: str | Sequence[str],
        tgt: str | Sequence[str],
        *,
        pivot: str | None = None,
        guard: bool = True,
        split_sentences: bool = True,
        glossary: str | Path | Entries | Sequence[Entries | None] | None = None,
        memory: str | Path | None = None,
        **options: Any,
    ) -> list[Translation]:
        """Each text's translation, with its `fault` if it has one. `src` and `tgt` are one language, or one a text.

        `glossary` is a path, a dict, or one dict a text. `memory` is a path.
        Options: `beam_size`, `max_new_tokens`, `prompt_type`, `batch_size`.
        """
        settings, pivot = _settings(DecodingSettings, options), pivot and self.source.language(pivot)
        texts = [texts] if isinstance(texts, str) else list(texts)
        columns = [_for_each(name, value, len(texts)) for name, value in (("src", src), ("tgt", tgt))]
        requests, asked = [], []
        for number, (text, source, target) in enumerate(zip(texts, *columns, strict=True), 1):
            if not isinstance(text, str):
                raise XConstError(f"line {number}: {text!r} is not text.")
            asked.append(Direction(parse_regional(source), parse_regional(target)))
            direction = Direction(self.source.language(source), self.source.language(target))
            requests.append(Request(without_breaks(text).strip(), direction, f"line {number}"))
        warn_of_untrained([pivot, *(request.direction.tgt for request in requests)], self.source.trained_directions)
        answer = checking(self.source, self.guard if guard else None)(partial(self.backend.answer, settings=settings))
        splitter = self.splitter if split_sentences else Splitter(None)
        aids = _aids(asked, glossary, memory)
        drafts = [Draft(request, splitter, own) for request, own in zip(requests, aids, strict=True)]
        with self._turn:
            translations = translate_drafts(answer, drafts, pivot)
        warn_of_faults(requests, translations)
        return translations


def _aids(directions: list[Direction], glossary: Any, memory: str | Path | None) -> list[Aids]:
    memories = {direction: memory_of(memory, direction) for direction in set(directions)}
    if isinstance(glossary, list | tuple):
        glossaries = list(map(glossary_of, _for_each("glossary", glossary, len(directions)), directions))
    else:
        shared = {direction: glossary_of(glossary, direction) for direction in memories}
        glossaries = [shared[direction] for direction in directions]
    return [Aids(own, memories[direction]) for own, direction in zip(glossaries, directions, strict=True)]


def _settings[S: Settings](kind: type[S], options: dict[str, Any]) -> S:
    known = [setting.name for setting in fields(kind)]
    for name in options.keys() - known:
        raise XConstError(f"There is no option {name}.{did_you_mean(name, known)}")
    return kind(**options)


def _for_each(name: str, value: Any, count: int) -> list[Any]:
    if isinstance(value, str):
        return [value] * count
    if len(value) != count:
        raise XConstError(f"{name} has {len(value)} entries for {count} texts.")
    return list(value)
