"""Text in one language, to mix into training as a language model learns it: every token is predicted."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from llama_recipes_ext.artifacts.digests import file_digest
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.formats.records.fields import field_text
from llama_recipes_ext.data.formats.records.json_text import numbered_records
from llama_recipes_ext.data.formats.registry import BY_ENDING
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.reading.grouping import suffix_of
from llama_recipes_ext.data.tokens.cache import TokenCache, in_chunks
from llama_recipes_ext.data.tokens.encoders import EncodedPair, TextEncoder
from llama_recipes_ext.data.tokens.instructions import NO_DIRECTION
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError


def load_monolingual(settings: FinetuneSettings, encoder: TextEncoder) -> TokenCache | None:
    """Each piece is a pair without a copy view, whose prompt is the one token before it."""
    if not settings.monolingual_path:
        return None
    paths, size = [Path(path).expanduser() for path in settings.monolingual_path], settings.context_length
    for path in paths:
        is_text = suffix_of(path) == "txt" or BY_ENDING.get(suffix_of(path)) in (None, "json")
        if not (path.is_file() and is_text):
            raise XConstError(f"--monolingual_path takes files of plain text or JSON Lines, and {path} is neither.")
    start = encoder.start_ids or [encoder.end_id]

    def encoded() -> Iterator[tuple[list[Pair], list[EncodedPair]]]:
        texts = (text for path in paths for text in _texts(path, settings.encoding) if text)
        for pairs in in_chunks(Pair(NO_DIRECTION, "", text) for text in texts):
            whole = ([*start, *ids, encoder.end_id] for ids in encoder.sentences([pair.target for pair in pairs]))
            pieces = [(pair, piece) for pair, ids in zip(pairs, whole, strict=True) for piece in _pieces(ids, size)]
            yield [pair for pair, _ in pieces], [piece for _, piece in pieces]

    key = ["monolingual", list(map(file_digest, paths)), settings.encoding]
    return TokenCache.build(key, encoded(), Counter(), encoder, size, "monolingual text")


def _pieces(ids: list[int], size: int) -> list[EncodedPair]:
    return [EncodedPair([ids[first]], [], ids[first + 1 : first + size]) for first in range(0, len(ids) - 1, size - 1)]


def _texts(path: Path, encoding: str) -> Iterator[str]:
    if BY_ENDING.get(suffix_of(path)) != "json":
        yield from map(str.strip, read_lines(path, encoding))
        return
    for line, record in numbered_records(path, encoding):
        if not isinstance(record, dict) or "text" not in record:
            raise XConstError(f'{path}, line {line}: expected an object with "text".')
        yield field_text(record["text"], "text", f"{path}, line {line}").strip()
