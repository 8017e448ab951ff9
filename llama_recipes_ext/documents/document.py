"""What every format gives: a file's translatable texts, and a way to put their translations back."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from llama_recipes_ext.documents.lines import encoding_of, open_bytes, wrong_encoding
from llama_recipes_ext.errors import XConstError

MAX_BYTES = 200 * 10**6


@dataclass(frozen=True)
class Original:
    """A file, from a disk or an upload."""

    path: Path  # for its ending and for messages only
    data: bytes
    encoding: str = "utf-8-sig"  # --encoding, for formats that do not state their own

    @classmethod
    def read(cls, path: Path | None, encoding: str = "utf-8-sig") -> "Original":
        """None is standard input."""
        name = path or Path("standard input")
        with open_bytes(path) if path else nullcontext(sys.stdin.buffer) as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise XConstError(f"{name}: larger than the limit of {MAX_BYTES // 10**6} MB for a document.")
        return cls(name, data, encoding)

    def text(self) -> str:
        """With its line ends as they are, and without a byte order mark."""
        encoding = encoding_of(self.path, self.encoding)[0]
        try:
            text = self.data.decode(encoding)
        except LookupError:
            raise XConstError(f"--encoding {encoding} is not a text encoding. Try utf-16 or cp1252.") from None
        except UnicodeDecodeError as error:
            raise wrong_encoding(self.path, self.encoding, self.data.count(b"\n", 0, error.start) + 1) from None
        if "\0" in text:
            raise wrong_encoding(self.path, self.encoding)
        return text.removeprefix("\ufeff")


@dataclass(frozen=True)
class Order:
    """What is wanted of a file."""

    src: str  # BCP 47 tags, with any region that the user gave: `en`, `pt-BR`, `zh-Hant`
    tgt: str
    earlier: Original | None = None  # what the output file holds now. A format with keys keeps its translations


@dataclass(frozen=True)
class Segment:
    """One text to translate. The pipeline keeps its codes, its line breaks and the space around its lines."""

    text: str
    place: str  # within the file: `line 7`
    can_hold: Callable[[str], bool] | None = None  # whether the format can write a translation that has the right codes


class Document(Protocol):
    @property
    def segments(self) -> Sequence[Segment]: ...

    def write(self, translations: Sequence[str | None]) -> bytes:
        """One for each segment. None leaves it untranslated. Called once."""
