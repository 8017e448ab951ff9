"""The bytes that each token adds to a text."""

import re
from collections.abc import Mapping
from functools import lru_cache

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


class Spelling:
    def __init__(self, pieces: Mapping[int, str], is_byte_level: bool) -> None:
        """`pieces` is the vocabulary without its control tokens, which spell nothing."""
        table = _byte_table() if is_byte_level else None
        self._bytes = {token: _spelled(piece, table) for token, piece in pieces.items()}
        # Where a letter has its own token and a byte token, a model has learnt only the first.
        by_preference = sorted(pieces, key=lambda token: not _BYTE_TOKEN.fullmatch(pieces[token]))
        self._tokens = {self._bytes[token]: token for token in by_preference}
        self.starts_of = lru_cache(maxsize=2**14)(self._starts_of)
        self.parts_of = lru_cache(maxsize=2**12)(self._parts_of)

    def __getitem__(self, token: int) -> bytes:
        return self._bytes.get(token, b"")

    def _starts_of(self, text: bytes) -> tuple[int, ...]:
        """The tokens that `text` can begin with."""
        starts = (text[:end] for end in range(1, len(text) + 1))
        return tuple(self._tokens[start] for start in starts if start in self._tokens)

    def _parts_of(self, text: bytes) -> frozenset[int]:
        """The tokens that lie within `text`."""
        return frozenset(token for start in range(len(text)) for token in self._starts_of(text[start:]))


def _byte_table() -> dict[str, bytes]:
    """A byte-level vocabulary writes a visible byte as its Latin-1 character, and numbers the others from 256."""
    visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in visible]
    return {chr(code): bytes([byte]) for code, byte in [*zip(visible, visible, strict=True), *enumerate(others, 256)]}


def _spelled(piece: str, byte_table: Mapping[str, bytes] | None) -> bytes:
    if byte_table:
        return b"".join(byte_table.get(char) or char.encode() for char in piece)
    byte = _BYTE_TOKEN.fullmatch(piece)
    return bytes.fromhex(byte[1]) if byte else piece.replace("▁", " ").encode()
