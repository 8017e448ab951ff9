"""Parquet files, and the Arrow files in which Hugging Face datasets are stored."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.records.fields import read_records
from llama_recipes_ext.data.reading.rows import Row, Skip, Source
from llama_recipes_ext.documents.lines import open_bytes
from llama_recipes_ext.errors import XConstError

_BATCH_ROWS = 4096


def read(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    place = source.label or str(source.path)
    return read_records(enumerate(records(source), 1), source.languages, settings, place, "row")


def records(source: Source) -> Iterator[dict[str, Any]]:
    for path in source.paths:
        try:
            with open_bytes(path) as stream:
                for batch in _batches(stream, source.format):
                    for start in range(0, len(batch), _BATCH_ROWS):
                        yield from batch.slice(start, _BATCH_ROWS).to_pylist(maps_as_pydicts="strict")
        except (pa.ArrowException, OSError, UnicodeError, KeyError) as error:
            raise XConstError(f"{path} can't be read as {source.format.title()}: {error}") from None


def _batches(stream: IO[bytes], format: str) -> Iterator[Any]:
    if format == "parquet":
        return pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False).iter_batches(_BATCH_ROWS)
    return iter(pa.ipc.open_stream(stream))
