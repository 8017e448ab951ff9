"""`xconst translate`: stream lines through a model."""

import select
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import TranslateSettings
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, parse_language
from llama_recipes_ext.translator.guard.retries import guarding
from llama_recipes_ext.translator.journal import journaled, reuse_keys
from llama_recipes_ext.translator.paragraphs import Splitter, translate_parts
from llama_recipes_ext.translator.pool import Pool
from llama_recipes_ext.translator.requests import Answer, Request, warn_of_faults, warn_of_untrained
from llama_recipes_ext.workflows.inputs import input_files
from llama_recipes_ext.workflows.translate.output import check_output, is_stream, open_output

WINDOW = 4096  # lines held at once; within them, sentences of like length are decoded together


def translate(settings: TranslateSettings) -> None:
    if settings.input and not settings.input.exists():
        raise XConstError(f"There is no file {settings.input}.")
    if settings.output:
        check_output(settings.output, input_files(settings), reads_standard_input=settings.input is None)
    source = ModelSource.of(settings)
    warn_of_untrained(map(parse_language, filter(None, (settings.tgt, settings.pivot))), source.trained_directions)
    guard, splitter = guarding(source, settings), Splitter.of(source, settings.split_sentences)
    pool = Pool(source, settings, settings, [settings.device])
    with closing(pool), _resumable(pool.answer, source, settings) as answer, open_output(settings.output) as output:
        _stream(settings, splitter, guard(answer), output)


@contextmanager
def _resumable(answer: Answer, source: ModelSource, settings: TranslateSettings) -> Iterator[Answer]:
    """Until an output file is whole, its translations are kept beside it."""
    if settings.output is None or is_stream(settings.output):
        yield answer
        return
    output = settings.output.resolve()
    journal = output.with_name(f".{output.name}.journal")
    with journaled(answer, journal, reuse_keys(source, settings, settings)) as remembering:
        yield remembering
    journal.unlink()


def _stream(settings: TranslateSettings, splitter: Splitter, answer: Answer, output: IO[bytes]) -> None:
    for requests in _windows(settings):
        parts = list(map(splitter.parts, requests))
        translations = translate_parts(answer, parts, settings.pivot and parse_language(settings.pivot))
        warn_of_faults(requests, translations)
        output.write("".join(f"{translation.text}\n" for translation in translations).encode())
        output.flush()


def _windows(settings: TranslateSettings) -> Iterator[list[Request]]:
    direction = Direction(parse_language(settings.src), parse_language(settings.tgt))
    window = []
    for number, line in enumerate(read_lines(settings.input, settings.encoding), 1):
        window.append(Request(line, direction, f"{settings.input or 'standard input'}, line {number}"))
        if len(window) == WINDOW or (settings.input is None and _input_has_paused()):
            yield window
            window = []
    yield window


def _input_has_paused() -> bool:
    """A person or a program that waits for each answer must get it."""
    try:
        return not select.select([sys.stdin], [], [], 0.05)[0]
    except (OSError, ValueError):  # not a stream that can be polled
        return False
