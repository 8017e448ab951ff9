"""Whether the quotes in tab-separated text are CSV syntax. In a corpus they are ordinary characters."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.tables.columns import is_header
from llama_recipes_ext.data.formats.tables.header import TITLE_ROWS
from llama_recipes_ext.documents.lines import MAX_LINE, read_lines

_QUOTED = r'"(?:[^"]|"")*+"'
_SPREADSHEET_ROW = re.compile(rf'(?:{_QUOTED}|[^"\t\n]*+)(?:\t(?:{_QUOTED}|[^"\t\n]*+))*+')


@dataclass
class _Reasons:
    """Why a program might have written the quotes. The rows so far are consistent with those that are true."""

    some_cell_needs_them: bool = False
    every_cell_has_them: bool = True
    commas_get_them: bool = True  # as in Excel: exactly the cells that hold a comma

    def see(self, quoted: list[str], bare: str) -> None:
        self.some_cell_needs_them |= any(mark in cell for cell in quoted for mark in '"\n\t')
        self.every_cell_has_them &= not bare.strip()
        self.commas_get_them &= "," not in bare and all("," in cell for cell in quoted)


def quotes_are_syntax(path: Path, settings: ReadingSettings) -> bool:
    """Only if every one in the file is placed as a spreadsheet would place it, and the file shows why."""
    reasons, has_quotes, usual_tabs = _Reasons(), False, 1
    for number, row in enumerate(_join_open_quotes(read_lines(path, settings.encoding))):
        quoted, bare = [], row
        if '"' in row:
            if not _SPREADSHEET_ROW.fullmatch(row) or _is_a_quotation_through_rows(row, usual_tabs):
                return False
            quoted = [cell[1:-1] for cell in re.findall(_QUOTED, row)]
            bare = re.sub(_QUOTED, "", row)
            reasons.some_cell_needs_them |= number < TITLE_ROWS and is_header(quoted, settings)
            has_quotes = True
        if quoted or reasons.every_cell_has_them or reasons.commas_get_them:
            reasons.see(quoted, bare)
        usual_tabs = bare.count("\t") or usual_tabs
    return has_quotes and any(vars(reasons).values())


def _is_a_quotation_through_rows(row: str, usual_tabs: int) -> bool:
    return "\n" in row and all(line.count("\t") == usual_tabs for line in row.split("\n"))


def _join_open_quotes(lines: Iterable[str]) -> Iterator[str]:
    held: list[str] = []
    size = quotes = 0
    for line in lines:
        if not held and '"' not in line:
            yield line
            continue
        held.append(line)
        size += len(line) + 1
        quotes += line.count('"')
        if quotes % 2 == 0 or size > MAX_LINE:
            yield "\n".join(held)
            held, size, quotes = [], 0, 0
    if held:
        yield "\n".join(held)
