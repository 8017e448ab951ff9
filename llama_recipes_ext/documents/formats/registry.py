"""The formats that can be translated, by their files' endings. Each module has `read(original, order)`."""

import re
from importlib import import_module
from pathlib import Path

from llama_recipes_ext.config.translation import DOCUMENT_FORMATS
from llama_recipes_ext.documents.document import Document, Order, Original
from llama_recipes_ext.documents.lines import plain_name
from llama_recipes_ext.errors import XConstError

_BY_ENDING = {ending: name for name, (_, endings) in DOCUMENT_FORMATS.items() for ending in endings.split()}
# Read as lines, these would come out with their keys and syntax translated.
_UNSUPPORTED = (
    "adoc ass csv dita doc docx dtd epub ftl idml ini ipynb js json5 jsonc jsonl jsx mdx mo mqxliff odp ods odt pdf "
    "php plist ppt pptx properties py rc resw resx rst rtf sbv sdlxliff sql ssa strings stringsdict sub svg tbx tex "
    "tmx toml ts tsv tsx ttml vue xcstrings xls xlsx xml yaml yml zip"
)
_STRUCTURED_START = re.compile(
    r'\s*(?:<\?xml\b|<!doctype\b|<html\b|msg(?:id|ctxt) "|WEBVTT|%PDF-|[{\[]\s*$|\[?\{\s*")', re.I
)
_CHOICES = f"{', '.join(DOCUMENT_FORMATS)}. With --format text, each whole line is translated."


def format_by_ending(path: Path) -> str | None:
    return _BY_ENDING.get(_ending(path))


def format_of(path: Path, src: str) -> str:
    """Text files have all sorts of endings, as in `news.de`."""
    ending = _ending(path)
    if ending in _UNSUPPORTED.split() and ending != src.lower():
        raise XConstError(f"{path}: .{ending} files can't be translated. The formats are {_CHOICES}")
    return _BY_ENDING.get(ending, "text")


def check_is_plain(first_line: str, name: str) -> None:
    if _STRUCTURED_START.match(first_line):
        raise XConstError(f"{name}, line 1: this does not look like plain text. Give its --format: {_CHOICES}")


def _ending(path: Path) -> str:
    return Path(plain_name(path)).suffix.lower().removeprefix(".")


def read_document(original: Original, format_name: str, order: Order) -> Document:
    return import_module(f"{__package__}.{DOCUMENT_FORMATS[format_name][0]}").read(original, order)
