"""What a client sends, as documents: the texts of `q`, or an uploaded file."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from llama_recipes_ext.config.translation import DOCUMENT_FORMATS
from llama_recipes_ext.documents.document import Document, Order, Original
from llama_recipes_ext.documents.formats.registry import check_is_plain, format_by_ending, read_document
from llama_recipes_ext.documents.formats.text import PlainText
from llama_recipes_ext.errors import XConstError, printable
from llama_recipes_ext.server.fields import Fields, Upload, invalid, texts_in

ENDINGS = [f".{ending}" for _, endings in DOCUMENT_FORMATS.values() for ending in endings.split()]
_LONGEST_STEM = 100
_MARKS_A_TEXT = 100
_ADVICE_ON_FLAGS = re.compile(r"(?:, or give its own encoding|\. Give its --format).*")  # a client has none


class Input(NamedTuple):
    name: str
    data: bytes
    read: Callable[[Order], Document]


class _EscapedText:
    """HTML without a tag, as Mastodon sends a picture's description. Its line breaks are meant, so they stay."""

    def __init__(self, original: Original, order: Order) -> None:
        self._page = _read(Original(original.path, original.data.replace(b"\n", b"<p>\n")), "html", order)
        self.segments = self._page.segments

    def write(self, translations: Sequence[str | None]) -> bytes:
        return self._page.write(translations).replace(b"<p>", b"")


def texts_of(fields: Fields, max_texts: int) -> list[Input]:
    texts, format_name = texts_in(fields, max_texts), str(fields.get("format") or "text").lower()
    if format_name not in ("text", "html"):
        raise invalid("format must be text or html")
    make = _html if format_name == "html" else _plain
    return [make(f"text {number}", text) for number, text in enumerate(texts, 1)]


def file_of(fields: Fields) -> Input:
    upload = fields.get("file")
    if not isinstance(upload, Upload):
        raise invalid("missing file parameter: send one file in a multipart form")
    given = PureWindowsPath(printable(upload.name))  # some clients send a whole path, with either kind of slash
    path = Path(given.stem[:_LONGEST_STEM] + given.suffix)
    format_name = format_by_ending(path)
    if format_name is None or path.suffix.lower() not in ENDINGS:
        raise invalid(f"file format not supported. The name must end in one of {' '.join(ENDINGS)}")
    return Input(path.name, upload.data, partial(_read, Original(path, upload.data), format_name))


def check_bulk(inputs: Sequence[Input], max_texts: int) -> None:
    """Texts can only be counted once they are parsed, and a megabyte of tiny paragraphs takes long to parse."""
    data, most = b"\n".join(each.data for each in inputs), _MARKS_A_TEXT * max_texts
    lines = sum(1 for line in data.splitlines() if line.strip())
    if lines + data.count(b"<") + data.count(b'",') > most:
        raise invalid(f"request exceeds text limit ({most:,} lines, tags and JSON values)")


def translated_name(name: str, tag: str) -> str:
    path = Path(name)
    return f"{path.stem}.{tag}{'.po' if path.suffix.lower() == '.pot' else path.suffix}"


def _plain(name: str, text: str) -> Input:
    return Input(name, text.encode(), lambda order: PlainText(text))


def _html(name: str, text: str) -> Input:
    original = Original(Path(name), text.encode())
    read = partial(_read, original, "html") if "<" in text else partial(_EscapedText, original)
    return Input(name, original.data, read)


def _read(original: Original, format_name: str, order: Order) -> Document:
    try:
        document = read_document(original, format_name, order)
        if format_name == "text" and document.segments:
            check_is_plain(document.segments[0].text, str(original.path))
        return document
    except XConstError as error:
        raise invalid(_ADVICE_ON_FLAGS.sub(".", str(error))) from None
