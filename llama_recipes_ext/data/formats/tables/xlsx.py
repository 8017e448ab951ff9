"""Excel workbooks: every sheet is a table."""

import logging
import re
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import openpyxl
from defusedxml import DefusedXmlException
from lxml.etree import XMLSyntaxError
from openpyxl.utils.escape import unescape

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.tables.columns import SAMPLE_ROWS
from llama_recipes_ext.data.formats.tables.header import header_position
from llama_recipes_ext.data.formats.tables.table import Numbered, read_table
from llama_recipes_ext.data.reading.names import direction_in
from llama_recipes_ext.data.reading.rows import Row, Skip, Source, too_long
from llama_recipes_ext.documents.lines import MAX_LINE, open_bytes
from llama_recipes_ext.errors import XConstError

log = logging.getLogger(__name__)

MAX_UNPACKED = 1 << 30  # bytes; openpyxl holds all of a workbook's strings in memory


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    try:
        with open_bytes(source.path) as stream:
            yield from _read_sheets(_open(stream, source), source, settings)
    except XConstError:
        raise
    except (BadZipFile, KeyError, ValueError, ParseError, XMLSyntaxError) as error:
        declares_entities = isinstance(error.__cause__ or error, DefusedXmlException)
        cause = "it declares XML entities, which are never expanded" if declares_entities else error
        raise XConstError(f"{source.path} can't be read as an xlsx workbook: {cause}") from None


def _open(stream: IO[bytes], source: Source) -> Any:
    if sum(member.file_size for member in ZipFile(stream).infolist()) > MAX_UNPACKED:
        raise XConstError(f"{source.path} unpacks to more than the limit of 1 GiB. Save it as CSV.")
    return openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)


def _read_sheets(workbook: Any, source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    """Beside sheets that name their languages, one that does not is notes, whatever the file's name says."""
    directions = {sheet.title: direction_in(sheet.title) for sheet in workbook.worksheets}
    telling = [
        sheet for sheet in workbook.worksheets if directions[sheet.title] or _has_header(sheet, source, settings)
    ]
    for sheet in workbook.worksheets:
        place, direction = f"{source.path}, sheet {sheet.title}", directions[sheet.title]
        if sheet in telling or not telling:
            named = (direction.src, direction.tgt) if direction else source.languages
            yield from read_table(_rows(sheet, place), named, settings, place, "row")
        elif any(any(texts) for _, texts in _rows(sheet, place)):
            log.warning("%s is left out: it has no header that names languages.", place)


def _has_header(sheet: Any, source: Source, settings: ReadingSettings) -> bool:
    head = [texts for _, texts in islice(_rows(sheet, str(source.path)), SAMPLE_ROWS) if any(texts)]
    return header_position(head, source.languages, settings) is not None


def _rows(sheet: Any, place: str) -> Iterator[Numbered]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
    for number, cells in enumerate(sheet.iter_rows(), 1):
        texts = [_text(cell) for cell in cells]
        if any(len(text) > MAX_LINE for text in texts):
            raise too_long(f"{place}, row {number}")
        yield number, texts


def _text(cell: Any) -> str:
    """What the cell shows, as near as its value tells. An error such as #NAME? shows no text."""
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int | float) and (shown := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format or "")):
        decimals = len(shown[2] or "")
        width = len(shown[0].rstrip("%"))
        return f"{value * (100 if shown[3] else 1):0{width}.{decimals}f}{shown[3]}"
    return str(value)
