"""Instructions in Stanford Alpaca's format, to mix into training."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.digests import file_digest
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.formats.records.fields import field_text
from llama_recipes_ext.data.formats.records.json_text import numbered_records
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.reading.rows import too_long
from llama_recipes_ext.data.tokens.cache import TokenCache, in_chunks
from llama_recipes_ext.data.tokens.encoders import EncodedPair, TextEncoder
from llama_recipes_ext.documents.lines import MAX_LINE
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.prompts import Template

_WITH_INPUT = (
    "Below is an instruction that describes a task, paired with an input that provides further context. "
    "Write a response that appropriately completes the request.\n\n"
    "### Instruction:\n{instruction}\n\n### Input:\n{input}\n\n### Response:"
)
_WITHOUT_INPUT = (
    "Below is an instruction that describes a task. Write a response that appropriately completes the request.\n\n"
    "### Instruction:\n{instruction}\n\n### Response:"
)
_VERBATIM = Template("{source}", "")
NO_DIRECTION = Direction("en", "en")  # the template names no language


def load_instructions(settings: FinetuneSettings, encoder: TextEncoder) -> TokenCache | None:
    """Each is a pair without a copy view."""
    if not settings.instruction_path:
        return None
    sources, encoding = [Path(path).expanduser() for path in settings.instruction_path], settings.encoding
    for path in sources:
        if not path.is_file():
            raise XConstError(f"--instruction_path takes JSON or JSON Lines files, and {path} is not a file.")
    skipped: Counter[str] = Counter()

    def encoded() -> Iterator[tuple[list[Pair], list[EncodedPair]]]:
        for pairs in in_chunks(pair for path in sources for pair in read_instructions(path, encoding, skipped)):
            views = encoder.pairs(pairs, [_VERBATIM] * len(pairs))
            yield pairs, [replace(view, copy_prompt_ids=[]) for view in views]

    key = files.digest([_WITH_INPUT, _WITHOUT_INPUT, list(map(file_digest, sources)), encoding])
    return TokenCache.build([key], encoded(), skipped, encoder, settings.context_length, "instruction")


def read_instructions(path: Path, encoding: str, skipped: Counter[str]) -> Iterator[Pair]:
    """Prompts and their responses. Texts are trimmed, and keep their line breaks."""
    for line, record in numbered_records(path, encoding):
        texts = _texts(record, f"{path}, line {line}")
        if texts["instruction"] and texts["output"]:
            prompt = (_WITH_INPUT if texts["input"] else _WITHOUT_INPUT).format_map(texts)
            yield Pair(NO_DIRECTION, prompt, texts["output"])
        else:
            skipped["empty instruction or output"] += 1


def _texts(record: Any, place: str) -> dict[str, str]:
    if not isinstance(record, dict) or not record.keys() >= {"instruction", "output"}:
        raise XConstError(f'{place}: expected an object with "instruction", "output" and optionally "input".')
    texts = {key: field_text(record.get(key), key, place).strip() for key in ("instruction", "input", "output")}
    if max(map(len, texts.values())) > MAX_LINE:
        raise too_long(place)
    return texts
