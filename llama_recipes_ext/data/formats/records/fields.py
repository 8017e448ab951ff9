"""Records with named fields, from JSON, Parquet or a Hugging Face dataset."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.tables.columns import SAMPLE_ROWS, Columns, find_columns
from llama_recipes_ext.data.reading.rows import Row, Skip, UnknownLanguages, language_at, too_long
from llama_recipes_ext.documents.lines import MAX_LINE
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_language

_KEY_SETS = 4096  # layouts remembered at once


def read_records(
    records: Iterator[tuple[int, Any]], named: tuple[str, ...], settings: ReadingSettings, place: str, unit: str
) -> Iterator[Row | Skip]:
    """`unit` is what the records' numbers count, for messages."""
    at = f"{place}, {unit}"
    head = list(islice(records, SAMPLE_ROWS))
    sample = [_fields(record, at, number) for number, record in head]
    usual_keys = tuple(dict.fromkeys(key for fields in sample for key in fields))
    layouts: dict[tuple[str, ...], tuple[tuple[str, ...], Columns]] = {}
    for number, record in chain(head, records):
        fields = _fields(record, at, number)
        if not fields:
            yield Skip("empty side")
            continue
        if (own_keys := tuple(fields)) not in layouts:
            if len(layouts) >= _KEY_SETS:
                layouts.clear()
            where = f"{at} {number}"
            if fields is not record and not settings.data_columns:
                layouts[own_keys] = _translation_layout(own_keys, where)
            else:
                layouts[own_keys] = _layout(own_keys, usual_keys, [fields, *sample], named, settings, where)
        keys, columns = layouts[own_keys]
        cells = [fields.get(key) for key in keys]
        for index in (*columns.texts, *columns.language_cells):
            if type(cell := cells[index]) is not str:
                cells[index] = field_text(cell, keys[index], f"{at} {number}")
            elif len(cell) > MAX_LINE:
                raise too_long(f"{at} {number}")
        yield columns.row(cells, at, number)  # type: ignore[arg-type]


def _fields(record: Any, at: str, number: int) -> Mapping[str, Any]:
    """A record's own fields, or those of its `translation` object, which are all languages."""
    if not isinstance(record, dict):
        raise XConstError(f'{at} {number}: expected an object, such as {{"translation": {{"en": ..., "de": ...}}}}.')
    if "translation" in record and (isinstance(record["translation"], dict) or len(record) == 1):
        return _fields(record["translation"] or {}, at, number)
    return record


def _translation_layout(keys: tuple[str, ...], place: str) -> tuple[tuple[str, ...], Columns]:
    """Here `id` is Indonesian and `xx` is a mistake. A word such as `remarks` may stand beside two languages."""
    kept = tuple(key for key in keys if len(key) <= 3 or find_language(key))
    keys = kept if len(kept) >= 2 else keys
    return keys, Columns(tuple(range(len(keys))), tuple(language_at(place, key) for key in keys))


def _layout(
    own_keys: tuple[str, ...],
    usual_keys: tuple[str, ...],
    sample: list[Mapping[str, Any]],
    named: tuple[str, ...],
    settings: ReadingSettings,
    place: str,
) -> tuple[tuple[str, ...], Columns]:
    """A record that lacks a side is read with the keys of the file's other records, so that the side is empty."""

    def with_keys(keys: tuple[str, ...]) -> tuple[tuple[str, ...], Columns]:
        rows = [[value if isinstance(value := fields.get(key), str) else "" for key in keys] for fields in sample]
        return keys, find_columns(keys, rows, named, settings, place)

    try:
        return with_keys(own_keys)
    except UnknownLanguages:
        if not set(own_keys) < set(usual_keys):
            raise
        return with_keys(usual_keys)


def field_text(value: Any, key: str, place: str) -> str:
    if isinstance(value, dict | list | bytes):
        raise XConstError(f"{place}: {key} should hold text, not a {type(value).__name__}.")
    return "" if value is None or value != value else str(value)  # NaN is how pandas writes a missing value
