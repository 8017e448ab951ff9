"""JSON resources of two or more languages, whose texts are paired by key."""

from collections.abc import Iterator
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.localisation.markup import message_rows
from llama_recipes_ext.data.reading.rows import UNTRANSLATED, Row, Skip, Source
from llama_recipes_ext.documents.document import Original
from llama_recipes_ext.documents.formats.json_resource.resource import Keys, Resource, is_translation
from llama_recipes_ext.documents.formats.target_language import is_language
from llama_recipes_ext.documents.lines import open_bytes
from llama_recipes_ext.errors import XConstError

_MAX_BYTES = 64 << 20


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    resources = [_resource(path, settings.encoding) for path in source.paths]
    sides = list(map(_texts, resources, source.languages))
    is_english = [is_language(language, "en") for language in source.languages]
    english = sides[is_english.index(True)] if any(is_english) else {}
    for keys in dict.fromkeys(keys for side in sides for keys in side):
        texts = [side.get(keys, "") for side in sides]
        # Tools fill a language's gaps with the English text.
        is_own = [own or is_translation(text, english.get(keys)) for text, own in zip(texts, is_english, strict=True)]
        texts = [text if own else "" for text, own in zip(texts, is_own, strict=True)]
        if sum(map(bool, texts)) < 2:
            yield Skip(UNTRANSLATED)
        else:
            yield from message_rows(source.languages, texts, resources[0].dialect)


def _resource(path: Path, encoding: str) -> Resource:
    with open_bytes(path) as stream:
        data = stream.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise XConstError(f"{path} is larger than the limit of {_MAX_BYTES >> 20} MiB for a JSON resource.")
    return Resource.read(Original(path, data, encoding))


def _texts(resource: Resource, language: str) -> dict[Keys, str]:
    """Some files have all their keys within one that names the language."""
    top = resource.root.children
    is_wrapped = len(top) == 1 and top[0].is_object and is_language(top[0].key, language)
    return {keys[is_wrapped:]: node.text or "" for keys, node in resource.messages()}
