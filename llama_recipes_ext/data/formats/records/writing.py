"""Writing pairs so that the reader gives each back in its own direction only."""

import json
from collections.abc import Iterable
from pathlib import Path

from llama_recipes_ext import files
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.documents.lines import encoding_of


def directed_record(pair: Pair) -> dict[str, str]:
    """With keys that no --data_columns meant for other files is likely to name."""
    languages = {"source_language": pair.direction.src, "target_language": pair.direction.tgt}
    return languages | {"source_segment": pair.source, "target_segment": pair.target}


def write_records(path: Path, records: Iterable[dict[str, str]], encoding: str | None = None) -> None:
    """JSON Lines. Give the --encoding that this file will be read under, if it may not be UTF-8."""
    own, _ = encoding_of(path, encoding or "utf-8")
    with files.atomic(path) as partial, partial.open("w", encoding=own, newline="\n") as stream:
        stream.writelines(json.dumps(record, ensure_ascii=encoding is not None) + "\n" for record in records)
