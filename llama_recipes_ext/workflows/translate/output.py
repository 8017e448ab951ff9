"""Where `xconst translate` writes: a stream as it goes, or a file that appears only when it is whole."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.ledger import Ledger
from llama_recipes_ext.documents.lines import compressing
from llama_recipes_ext.errors import XConstError


def check_output(flag: str, output: Path, inputs: Collection[Path], reads_standard_input: bool) -> None:
    if output.is_dir():
        raise XConstError(f"{flag} {output} is a folder. Give a file's name.")
    if not output.is_file():
        return
    is_piped_in = reads_standard_input and _is_open_as(output, 0)
    if is_piped_in or any(path.exists() and output.samefile(path) for path in inputs):
        raise XConstError(f"{flag} {output} is the input file, or one of the model's. Give another name.")
    if not is_stream(output) and (work := Ledger.read(output.resolve().parent).work_of(output.resolve().name)):
        raise XConstError(f"{flag} {output} is part of the {work} in its folder. Give another name.")


def is_stream(output: Path) -> bool:
    """A pipe, a device, or a file that the shell has opened for us, as with `--output /dev/stdout >> all.txt`."""
    if not output.exists():
        return False
    return not output.is_file() or output.parent.resolve() == Path("/dev/fd").resolve() or _is_open_as(output, 1, 2)


@contextmanager
def open_output(output: Path | None) -> Iterator[IO[bytes]]:
    if output is None:
        yield sys.stdout.buffer
    elif is_stream(output):
        with output.open("ab") as stream:
            yield stream
    else:
        with files.atomic(output.resolve()) as scratch, compressing(output)(scratch, "wb") as stream:
            yield stream


def _is_open_as(path: Path, *descriptors: int) -> bool:
    with suppress(OSError):  # a closed one
        return any(os.path.samestat(path.stat(), os.fstat(descriptor)) for descriptor in descriptors)
    return False
