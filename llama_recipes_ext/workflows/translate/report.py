"""What `xconst translate` tells of its work: warnings, the review sheet and the summary line."""

import csv
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext import files
from llama_recipes_ext.translator.requests import Request, Translation, warn_of_faults, warnings_of

logger = logging.getLogger(__name__)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MOST_SHEET_ROWS = 1_000_000  # a spreadsheet holds hardly more


class _Row(NamedTuple):
    place: str
    language: str
    source: str
    translation: str
    faults: str
    confidence: float | None


class Report:
    def __init__(self, review: Path | None) -> None:
        self._review = review
        self._rows: list[_Row] = []
        self._counts: Counter[str] = Counter()

    def add(self, requests: Sequence[Request], translations: Sequence[Translation]) -> None:
        warn_of_faults(requests, translations)
        for request, translation in zip(requests, translations, strict=True):
            if request.text.strip():
                self._counts["segments"] += 1
                self._counts["remembered"] += translation.remembered
                self._counts["untranslated" if translation.untranslated else "flagged"] += bool(translation.fault)
                self._rows += [_row(request, translation)] if self._review else []

    def finish(self) -> None:
        if self._review:
            rows = sorted(self._rows, key=lambda row: (1 if row.confidence is None else row.confidence, not row.faults))
            with files.atomic(self._review.resolve()) as scratch:
                (_write_xlsx if self._review.suffix.lower() == ".xlsx" else _write_tsv)(scratch, rows)
        counts = self._counts
        logger.info(
            f"{counts['segments']:,} segment{'s' * (counts['segments'] != 1)}: {counts['remembered']:,} from memory, "
            f"{counts['flagged']:,} flagged, {counts['untranslated']:,} left untranslated."
        )


def _row(request: Request, translation: Translation) -> _Row:
    language, confidence = request.direction.tgt, translation.confidence
    text, faults = "" if translation.untranslated else translation.text, "; ".join(warnings_of(translation, language))
    return _Row(request.place, language, request.text, text, faults, confidence and round(confidence, 3))


def _write_tsv(path: Path, rows: list[_Row]) -> None:
    """With a byte order mark, without which Excel misreads UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, "excel-tab")
        writer.writerow(_Row._fields)
        writer.writerows([*map(_as_text, row[:-1]), row.confidence] for row in rows)


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _write_xlsx(path: Path, rows: list[_Row]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell
    from openpyxl.styles import Alignment

    def text_cell(text: str) -> Cell:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", text))
        cell.data_type, cell.alignment = "s", wrapped  # or = would start a formula
        return cell

    book, wrapped = Workbook(write_only=True), Alignment(wrap_text=True, vertical="top")
    for start in range(0, len(rows) or 1, _MOST_SHEET_ROWS):
        sheet = book.create_sheet("review")
        sheet.freeze_panes = "A2"
        for column, width in zip("ABCDEF", (24, 10, 60, 60, 36, 12), strict=True):
            sheet.column_dimensions[column].width = width
        sheet.append(_Row._fields)
        for row in rows[start : start + _MOST_SHEET_ROWS]:
            sheet.append([*map(text_cell, row[:-1]), row.confidence])
    book.save(path)
