"""JSON and JSON Lines, one record at a time, so that a list of millions is never held whole."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.records.fields import read_records
from llama_recipes_ext.data.reading.rows import Row, Skip, Source
from llama_recipes_ext.documents.lines import MAX_NESTING, open_text, wrong_encoding
from llama_recipes_ext.errors import XConstError

MAX_RECORD = 1_000_000  # characters
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # 1.50 stays as it was written
_GAP = re.compile(r"[\s,\ufeff]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    records = numbered_records(source.path, settings.encoding)
    return read_records(records, source.languages, settings, str(source.path), "line")


def numbered_records(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    with open_text(path, encoding) as text:
        try:
            yield from _records(text, path)
        except UnicodeError:
            raise wrong_encoding(path, encoding) from None


def _records(text: IO[str], path: Path) -> Iterator[tuple[int, Any]]:
    """The items of top-level lists, and the values outside lists, each with the line that it starts on."""
    window, position, line, in_list, more = "", 0, 1, False, True
    while True:
        if more and len(window) - position <= MAX_RECORD:
            block = text.read(2 * MAX_RECORD)
            window, position, more = window[position:] + block, 0, bool(block)
        start = _GAP.match(window, position).end()  # type: ignore[union-attr]
        line += window.count("\n", position, start)
        position = start
        if more and len(window) - start <= MAX_RECORD:
            continue
        if start == len(window):
            break
        if window[start] == ("]" if in_list else "["):
            position, in_list = start + 1, not in_list
            continue
        record, position = _decode(window, start, path, line, more)
        yield line, record
        line += window.count("\n", start, position)
    if in_list:
        raise XConstError(f"{path}, line {line}: the list has no closing ]. The file may be cut short.")


def _decode(window: str, start: int, path: Path, line: int, more: bool) -> tuple[Any, int]:
    try:
        record, end = _DECODER.raw_decode(window, start)
    except RecursionError:
        raise _too_deep(path, line) from None
    except json.JSONDecodeError as error:
        if more and (error.pos - start >= MAX_RECORD - 16 or error.msg.startswith("Unterminated")):
            raise _too_large(path, line) from None
        line += window.count("\n", start, error.pos)
        raise XConstError(f"{path}, line {line}: not valid JSON: {error.msg.removesuffix(' at')}.") from None
    if end - start > MAX_RECORD:
        raise _too_large(path, line)
    brackets = window.count("{", start, end) + window.count("[", start, end)
    if brackets > MAX_NESTING and _deeper_than(record, MAX_NESTING):
        raise _too_deep(path, line)
    if _SURROGATE_ESCAPE.search(window, start, end):
        try:
            json.dumps(record, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise XConstError(f"{path}, line {line}: a \\u escape gives only half of a character.") from None
    return record, end


def _deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(child, levels - 1) for child in children)


def _too_deep(path: Path, line: int) -> XConstError:
    return XConstError(f"{path}, line {line}: nested deeper than the limit of {MAX_NESTING} levels.")


def _too_large(path: Path, line: int) -> XConstError:
    return XConstError(
        f"{path}, line {line}: a record is longer than the limit of {MAX_RECORD:,} characters. "
        "The file should be a list of records, or have one record a line."
    )
