"""The review sheet: every segment, with those first that a person should read first."""

import csv
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext import files
from llama_recipes_ext.config.translation import TranslateSettings
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.comet.model import CometModel
from llama_recipes_ext.translator.requests import Request, Translation, warnings_of

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MOST_SHEET_ROWS = 1_000_000  # a spreadsheet holds hardly more
_WIDTHS = (24, 10, 60, 60, 36, 12, 12, 48)
Cells = Sequence[str | float | None]


class _Row(NamedTuple):
    place: str
    language: str
    source: str
    translation: str
    faults: str
    confidence: float | None


class Review:
    def __init__(self, path: Path, settings: TranslateSettings) -> None:
        self._path, self._settings = path, settings
        self._rows: list[_Row] = []
        self._judged([])  # so that a model that cannot be had is found out before any work

    def add(self, request: Request, translation: Translation) -> None:
        language, confidence = request.direction.tgt, translation.confidence
        text = "" if translation.untranslated else translation.text
        faults = "; ".join(warnings_of(translation, language))
        self._rows.append(
            _Row(request.place, language, request.text, text, faults, confidence and round(confidence, 3))
        )

    def write(self) -> None:
        rows = sorted(self._rows, key=lambda row: (1 if row.confidence is None else row.confidence, not row.faults))
        header = [*_Row._fields, *(["quality", "errors"] if self._settings.review_model else [])]
        with files.atomic(self._path.resolve()) as scratch:
            (_write_xlsx if self._path.suffix.lower() == ".xlsx" else _write_tsv)(scratch, header, self._judged(rows))

    def _judged(self, rows: list[_Row]) -> Sequence[Cells]:
        """Ranked by the review's model, if it has one. Segments without a translation stay first."""
        if not (name := self._settings.review_model):
            return rows
        with closing(ScoreCache()) as store, closing(CometModel(name, self._settings, store)) as model:
            model.check_is_reference_free()
            found = model.judge((row.source, row.translation, None) for row in rows if row.translation)
        judged = [(found[row.source, row.translation, None], row) for row in rows if row.translation]
        return [(*row, None, "") for row in rows if not row.translation] + [
            (*row, round(score, 3), "; ".join(f"{severity}: {text}" for severity, text in errors or ()))
            for (score, errors), row in sorted(judged, key=lambda each: each[0].score)
        ]


def _write_tsv(path: Path, header: list[str], rows: Sequence[Cells]) -> None:
    """With a byte order mark, without which Excel misreads UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, "excel-tab")
        writer.writerow(header)
        writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _write_xlsx(path: Path, header: list[str], rows: Sequence[Cells]) -> None:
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
        for column, width in zip("ABCDEFGH", _WIDTHS[: len(header)], strict=False):
            sheet.column_dimensions[column].width = width
        sheet.append(header)
        for row in rows[start : start + _MOST_SHEET_ROWS]:
            sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(path)
