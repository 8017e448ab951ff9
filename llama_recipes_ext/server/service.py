"""What the API's calls do, from their parameters to their JSON. These block, and run in threads of their own."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastapi import HTTPException

from llama_recipes_ext.documents.codes import CODE
from llama_recipes_ext.documents.document import Order
from llama_recipes_ext.languages.codes import Direction, language_name, language_tag, same_language, without_region
from llama_recipes_ext.languages.regions import nearest
from llama_recipes_ext.server import faults
from llama_recipes_ext.server.catalogue import Catalogue, Language, public_code
from llama_recipes_ext.server.detection import Detector
from llama_recipes_ext.server.downloads import Download
from llama_recipes_ext.server.fields import Fields, is_set, required_text
from llama_recipes_ext.server.inputs import ENDINGS, Input, check_bulk, file_of, texts_of, translated_name
from llama_recipes_ext.server.work import Task, Work
from llama_recipes_ext.translator.pipeline import written

_DETECTION_CHARACTERS = 2000
_SURE = 0.9


class _Guess(NamedTuple):
    code: str  # without a region, which no identifier can tell
    probability: float

    def shown(self) -> dict[str, Any]:
        return {"confidence": round(100 * self.probability, 1), "language": public_code(self.code)}


class _Result(NamedTuple):
    data: bytes
    remarks: dict[str, Any]  # `faults`, and `detectedLanguage` if it was asked for


class Service:
    def __init__(self, work: Work, catalogue: Catalogue, detector: Detector | None) -> None:
        self.work, self.catalogue, self.detector = work, catalogue, detector

    def translate(self, fields: Fields, gone: threading.Event) -> dict[str, Any]:
        results = self._translated(texts_of(fields, self.work.max_texts), fields, is_set(fields, "details"), gone)
        rows = [{"translatedText": result.data.decode()} | result.remarks for result in results]
        return {name: [row[name] for row in rows] for name in rows[0]} if isinstance(fields["q"], list) else rows[0]

    def translate_file(self, fields: Fields, gone: threading.Event) -> tuple[Download, dict[str, Any]]:
        upload = file_of(fields)
        (result,) = self._translated([upload], fields, True, gone)
        return Download(translated_name(upload.name, self._target(fields).tag), result.data), result.remarks

    def detect(self, fields: Fields, gone: threading.Event) -> list[dict[str, Any]]:
        return [self._guess(required_text(fields, "q")).shown()]

    def frontend_settings(self, has_keys: bool) -> dict[str, Any]:
        sources, targets = self.catalogue.sources, self.catalogue.targets
        target = "en" if "en" in targets else targets[0]
        source = next((code for code in sources if code != target), target)
        return {
            "apiKeys": has_keys,
            "keyRequired": has_keys,
            "charLimit": -1,  # none: the limits count bytes and sentences
            "maxBodyBytes": self.work.settings.max_body_bytes,
            "frontendTimeout": 500,
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": ENDINGS,
            "language": {
                "source": {"code": "auto", "name": "Auto Detect"} if self.detector else _named(source),
                "target": _named(target),
            },
        }

    def _translated(
        self, inputs: Sequence[Input], fields: Fields, details: bool, gone: threading.Event
    ) -> list[_Result]:
        check_bulk(inputs, self.work.max_texts)
        word, target = required_text(fields, "source"), self._target(fields)
        guesses = [self._guess(_words_of(each, target)) if word.lower() == "auto" else None for each in inputs]
        sources = [self._guessed(guess, target) if guess else self.catalogue.source(word) for guess in guesses]
        tasks = [
            Task(each.name, each.read(Order(source.tag, target.tag)), Direction(source.code, target.code))
            for each, source in zip(inputs, sources, strict=True)
        ]
        results = []
        for each, guess, task, own in zip(inputs, guesses, tasks, self.work.translate(tasks, gone), strict=True):
            stays, flagged = task.direction.src == task.direction.tgt, faults.flagged(task, own, details)
            if stays and guess and 0 < guess.probability < _SURE:
                flagged.append(faults.unsure_copy(details))
            remarks = {"faults": flagged} | ({"detectedLanguage": guess.shown()} if guess else {})
            results.append(_Result(each.data if stays else written(task.document, own), remarks))
        return results

    def _target(self, fields: Fields) -> Language:
        return self.catalogue.target(required_text(fields, "target"))

    def _guess(self, text: str) -> _Guess:
        if self.detector is None:
            raise HTTPException(400, "This server detects no languages (it has no --lid_model). Name the source")
        codes = sorted(set(map(without_region, self.catalogue.sources)))
        return _Guess(*self.detector.likeliest(text.strip()[:_DETECTION_CHARACTERS], codes))

    def _guessed(self, guess: _Guess, target: Language) -> Language:
        if same_language(guess.code, target.code):
            return target
        return Language(nearest(guess.code, self.catalogue.sources), language_tag(guess.code))


def _words_of(given: Input, target: Language) -> str:
    """Without keys, tags and placeholders, which look like English. Any source will do to find the text."""
    segments = given.read(Order("en", target.tag)).segments
    return " ".join(CODE.sub(" ", segment.text) for segment in segments[:_DETECTION_CHARACTERS])


def _named(code: str) -> dict[str, str]:
    return {"code": public_code(code), "name": language_name(code)}
