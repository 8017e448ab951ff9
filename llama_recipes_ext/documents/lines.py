"""Bytes and lines of a file, compressed or not."""

import codecs
import gzip
import io
import lzma
import select
import shlex
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

from llama_recipes_ext.errors import XConstError

MAX_LINE = 100_000  # characters in a line, a cell or a segment
MAX_NESTING = 64  # levels of JSON or XML
OnPause = Callable[[], None] | None  # called before standard input is waited for
_START = 1 << 16  # bytes
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}


def plain_name(path: Path) -> str:
    """The file's name without `.gz` or `.xz`."""
    return path.stem if path.suffix.lower() in _OPENERS else path.name


def compressing(path: Path) -> Any:
    """The function that opens a file of this name."""
    return _OPENERS.get(path.suffix.lower(), partial(open, buffering=_START))


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with compressing(path)(path, "rb") as stream:
            yield stream
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise XConstError(f"{path} is damaged or cut short: {error}") from None
    except FileNotFoundError:
        raise XConstError(f"There is no file {path}.") from None


def encoding_of(source: Path | None, flag: str) -> tuple[str, bool]:
    """A file's encoding by --encoding, such as `utf-16` or `a.csv=cp1252,*.txt=utf-16`, and whether it is named."""
    entries = [entry.strip().rpartition("=") for entry in flag.split(",")]
    for pattern, _, encoding in entries:
        if pattern and source and (source.name == pattern or source.absolute().match(pattern)):
            return encoding, True
    return next((encoding for pattern, _, encoding in entries if not pattern), "utf-8-sig"), False


@contextmanager
def open_text(source: Path | None, flag: str, on_pause: OnPause = None) -> Iterator[io.TextIOWrapper]:
    """A file, or standard input for None, in which only a line feed ends a line. `flag` is --encoding."""
    encoding, is_named = encoding_of(source, flag)
    with open_bytes(source) if source else nullcontext(_standard_input(on_pause)) as stream:
        start = stream.peek(_START) if hasattr(stream, "peek") else b""
        try:
            text = io.TextIOWrapper(stream, encoding, newline=None if _ends_lines_with_returns(start) else "\n")
        except LookupError:
            raise XConstError(f"--encoding {encoding} is not a text encoding. Try utf-16 or cp1252.") from None
        try:
            if source and not is_named and _would_be_garbled(start, encoding):
                raise XConstError(
                    f"{source} is UTF-8, and --encoding {encoding} would garble it. "
                    f"Name the files that are not: --encoding 'NAME={encoding}'."
                )
            yield text
        finally:
            text.detach()


def _ends_lines_with_returns(start: bytes) -> bool:
    """Where line feeds are the rule, a stray carriage return must not shift the lines after it."""
    body = start.rstrip(b"\r\n\0")
    return body.count(b"\r") > 2 * body.count(b"\n") or (b"\r" in start and b"\n" not in start)


def _would_be_garbled(start: bytes, encoding: str) -> bool:
    """A code page takes any bytes without complaint, also those of UTF-8."""
    if codecs.lookup(encoding).name.startswith("utf"):
        return False
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(start).isascii()
    except UnicodeError:
        return False


def read_lines(
    source: Path | None, encoding: str = "utf-8-sig", limit: int = MAX_LINE, on_pause: OnPause = None
) -> Iterator[str]:
    """Stream the lines without their ends. Blank lines are kept, and U+2028 or U+0085 is an ordinary character."""
    name, number = source or "standard input", 0
    with open_text(source, encoding, on_pause) as text:
        try:
            for number, ended in enumerate(iter(partial(text.readline, limit + 2), ""), 1):
                line = ended.rstrip("\r\n")
                if len(line) > limit or (len(ended) > limit + 1 and ended[-1] != "\n"):
                    raise XConstError(f"{name}, line {number}: longer than the limit of {limit:,} characters.")
                if number == 1:
                    line = line.removeprefix("\ufeff")
                    if "\0" in line:
                        raise wrong_encoding(source, encoding, 1)
                yield line
        except UnicodeError as error:
            # The decoder works a block ahead of the lines handed out.
            ahead = error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
            raise wrong_encoding(source, encoding, number + ahead + 1) from None


def wrong_encoding(source: Path | None, flag: str, line: int | None = None) -> XConstError:
    place = f"{source or 'standard input'}{f', line {line}' if line else ''}"
    encoding = encoding_of(source, flag)[0].removesuffix("-sig")
    other = "cp1252" if encoding == "utf-8" else "utf-8"
    example = shlex.quote(f"{source.name}={other}") if source else other
    return XConstError(
        f"{place}: not {encoding} text. Save it as UTF-8, or give its own encoding, as in --encoding {example} "
        "(Windows programs write cp1252 or utf-16)."
    )


def _standard_input(on_pause: OnPause) -> IO[bytes]:
    return io.BufferedReader(_WatchedInput(on_pause), _START) if on_pause else sys.stdin.buffer


class _WatchedInput(io.RawIOBase):
    """It is asked for bytes only when every whole line above it has been taken."""

    def __init__(self, on_pause: Callable[[], None]) -> None:
        self._on_pause = on_pause

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if _input_has_paused():
            self._on_pause()
        return int(sys.stdin.buffer.readinto1(buffer))  # type: ignore[union-attr]


def _input_has_paused() -> bool:
    try:
        return not select.select([sys.stdin], [], [], 0.05)[0]
    except (OSError, ValueError):  # not a stream that can be polled
        return False
