"""Files of one language each, in which line n of one translates line n of the others."""

from collections.abc import Iterator
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.reading.rows import Row, Source
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError


def read(source: Source, settings: ReadingSettings) -> Iterator[Row]:
    _check_lengths(source.paths, settings.encoding)
    for texts in zip(*(read_lines(path, settings.encoding) for path in source.paths), strict=False):
        yield Row(source.languages, texts)


def _check_lengths(paths: tuple[Path, ...], encoding: str) -> None:
    """Done before any row is used. Files may differ only by blank lines at their ends."""
    lines, filled = zip(*(_count(path, encoding) for path in paths), strict=True)
    if max(filled) > min(lines):
        short, long = lines.index(min(lines)), filled.index(max(filled))
        raise XConstError(
            f"{paths[short]} has {lines[short]:,} lines but {paths[long]} has {lines[long]:,}. "
            "Line-aligned files need the same number."
        )


def _count(path: Path, encoding: str) -> tuple[int, int]:
    """The number of lines, and the number of the last one that is not blank."""
    lines = filled = 0
    for lines, line in enumerate(read_lines(path, encoding), 1):
        if line and not line.isspace():
            filled = lines
    return lines, filled
