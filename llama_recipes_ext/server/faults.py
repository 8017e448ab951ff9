"""The flagged segments, as an answer lists them."""

from collections.abc import Sequence
from typing import Any

from llama_recipes_ext.documents.document import Segment
from llama_recipes_ext.server.work import Task
from llama_recipes_ext.translator.requests import Translation, warnings_of

Entry = dict[str, Any]


def flagged(task: Task, translations: Sequence[Translation], details: bool) -> list[Entry]:
    pairs = [pair for pair in zip(task.document.segments, translations, strict=True) if pair[1].fault]
    return [_brief(*pair) | (_details(*pair, task.direction.tgt) if details else {}) for pair in pairs]


def unsure_copy(details: bool) -> Entry:
    """For a text that came back as it was, because it may be in the target language."""
    explained = {"place": "line 1", "message": "it seems to be in the target language, so it is left as it was"}
    return {"line": 1, "fault": "copy"} | (explained if details else {})


def _brief(segment: Segment, translation: Translation) -> Entry:
    number = segment.place.removeprefix("line ")  # a format with keys may name the key instead
    entry: Entry = {"line": int(number)} if number.isdecimal() else {}
    return entry | {"fault": translation.fault} | ({"untranslated": True} if translation.untranslated else {})


def _details(segment: Segment, translation: Translation, language: str) -> Entry:
    return {
        "place": segment.place,
        "message": "; ".join(warnings_of(translation, language)),
        "source": segment.text,
        "translation": None if translation.untranslated else translation.text,
    }
