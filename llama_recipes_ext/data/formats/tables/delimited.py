"""TSV and CSV."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.tables.columns import SAMPLE_ROWS
from llama_recipes_ext.data.formats.tables.header import header_position
from llama_recipes_ext.data.formats.tables.quoting import quotes_are_syntax
from llama_recipes_ext.data.formats.tables.table import Numbered, read_table
from llama_recipes_ext.data.reading.rows import Row, Skip, Source
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError

HeaderTest = Callable[[list[list[str]]], bool]


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    def has_header(rows: list[list[str]]) -> bool:
        return header_position(rows, source.languages, settings) is not None

    rows = numbered_cells(source.path, source.format == "csv", settings, has_header)
    return read_table(rows, source.languages, settings, str(source.path), "line")


def numbered_cells(path: Path, is_csv: bool, settings: ReadingSettings, has_header: HeaderTest) -> Iterator[Numbered]:
    head = list(islice(filter(str.strip, read_lines(path, settings.encoding)), SAMPLE_ROWS))
    separator = _separator(head, is_csv, has_header)
    lines = read_lines(path, settings.encoding)
    if separator == "\t" and not quotes_are_syntax(path, settings):
        return enumerate((line.split("\t") for line in lines), 1)
    return _csv_rows(lines, separator, path)


def _separator(head: list[str], is_csv: bool, has_header: HeaderTest) -> str:
    """The one that reveals a header. Without a header, the one that splits the first rows most evenly."""
    if not is_csv and sum("\t" in line for line in head) * 2 > len(head):
        return "\t"
    evenness = {}
    for separator in "\t;,|":
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(csv.reader(head, delimiter=separator, skipinitialspace=True))
        if has_header(rows):
            return separator
        evenness[separator] = max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)
    # Sentences are full of commas, so only a file that calls itself CSV is split at them without a header.
    return max(evenness, key=evenness.__getitem__) if is_csv else "\t"


def _csv_rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[Numbered]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise XConstError(
            f'{path}, line {start}: a quoted text does not end properly ({error}). Inside quotes, write " as "".'
        ) from None
