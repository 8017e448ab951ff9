"""Files of one language each, whose records share an id with their translations: FLORES+ and WMT24++."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.records.fields import field_text
from llama_recipes_ext.data.formats.records.json_text import numbered_records
from llama_recipes_ext.data.reading.rows import Row, Source
from llama_recipes_ext.errors import XConstError


def read(source: Source, settings: ReadingSettings) -> Iterator[Row]:
    sides = zip(source.paths, source.languages, strict=True)
    first, second = (_texts(path, language, settings.encoding) for path, language in sides)
    if lone := first.keys() ^ second.keys():
        raise XConstError(f"Only one of {source.paths[0]} and {source.paths[1]} has the id {min(lone)}.")
    for key, text in first.items():
        if text is not None and (other := second[key]) is not None:
            yield Row(source.languages, (text, other))


def _texts(path: Path, language: str, encoding: str) -> dict[str, str | None]:
    """By id. None for what WMT24++ says to leave out: its canary, and sources that are no text."""
    texts: dict[str, str | None] = {}
    for line, record in _records(path, encoding):
        place = f"{path}, record {line}"
        is_pair = isinstance(record, dict) and "segment_id" in record
        number, key = ("segment_id", "source" if language == "en" else "target") if is_pair else ("id", "text")
        if not isinstance(record, dict) or not record.keys() >= {number, key}:
            raise XConstError(f'{place}: expected an object with "{number}" and "{key}".')
        if str(record[number]) in texts:
            raise XConstError(f"{place}: the {number} {record[number]} comes twice.")
        is_left_out = record.get("is_bad_source") or record.get("domain") == "canary"
        texts[str(record[number])] = None if is_left_out else field_text(record[key], key, place)
    return texts


def _records(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    if path.suffix != ".parquet":
        return numbered_records(path, encoding)
    from llama_recipes_ext.data.formats.records.arrow import records

    return enumerate(records(Source("parquet", (path,))), 1)
