"""The same sentences through `Translator` and through `xconst serve`, one sentence a request, on loopback.

python -m benchmarks.serving --model RUN --input flores200_dataset/devtest/deu_Latn.devtest --src de --tgt en
"""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil
from libretranslatepy import LibreTranslateAPI

from llama_recipes_ext import Translator
from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.fields import OUTPUT, REQUIRED, Settings, flag
from llama_recipes_ext.config.translation import KEY_VARIABLE
from llama_recipes_ext.documents.lines import read_lines

Translate = Callable[[list[str]], list[str]]


@dataclass(frozen=True, kw_only=True)
class ServingSettings(Settings):
    """Each client sends its next sentence when the last is answered. The goal is 80% of offline throughput."""

    model: str = flag(REQUIRED, "a run folder or any other model", OUTPUT)
    input: Path = flag(REQUIRED, "a file of sentences, one a line", OUTPUT)
    src: str = flag("de", "their language", OUTPUT)
    tgt: str = flag("en", "the language to translate into", OUTPUT)
    sentences: int = flag(192, "how many distinct sentences to take from the start of the file", OUTPUT, at_least=1)
    clients: int = flag(32, "concurrent clients", OUTPUT, at_least=1)
    beam_size: int = flag(5, "1 is greedy decoding", OUTPUT, at_least=1)
    max_new_tokens: int = flag(32, "token budget of a translation", OUTPUT, at_least=1)


class Timing(NamedTuple):
    texts: list[str]
    seconds: float
    cpu_seconds: float


def main(settings: ServingSettings) -> None:
    # Offline decoding would translate a repeated sentence only once.
    distinct = dict.fromkeys(filter(None, map(str.strip, read_lines(settings.input))))
    sentences = list(islice(distinct, settings.sentences))
    offline = _timed(_offline(settings), sentences, psutil.Process())
    with _server(settings) as (translate, process):
        served = _timed(translate, sentences, process)
    for name, timing in [("offline", offline), (f"{settings.clients} clients", served)]:
        print(f"{name}: {len(sentences) / timing.seconds:.2f} sentences/s, {timing.cpu_seconds:.1f} s of CPU")
    same = sum(ours == theirs for ours, theirs in zip(served.texts, offline.texts, strict=True))
    print(
        f"Served throughput is {offline.seconds / served.seconds:.0%} of offline "
        f"({offline.cpu_seconds / served.cpu_seconds:.0%} by CPU time). {same} of {len(sentences)} texts are equal."
    )


def _timed(translate: Translate, sentences: list[str], process: psutil.Process) -> Timing:
    translate(sentences[:1])
    start, cpu_start = time.perf_counter(), sum(process.cpu_times()[:2])
    texts = translate(sentences)
    return Timing(texts, time.perf_counter() - start, sum(process.cpu_times()[:2]) - cpu_start)


def _offline(settings: ServingSettings) -> Translate:
    translator = Translator.load(settings.model)
    return lambda sentences: translator.translate(
        sentences, settings.src, settings.tgt, beam_size=settings.beam_size, max_new_tokens=settings.max_new_tokens
    )


@contextmanager
def _server(settings: ServingSettings) -> Iterator[tuple[Translate, psutil.Process]]:
    flags = ["--model", settings.model, "--port", 0, "--languages", settings.src, settings.tgt]
    flags += ["--beam_size", settings.beam_size, "--max_new_tokens", settings.max_new_tokens]
    command, key = [sys.executable, "-m", "llama_recipes_ext", "serve", *map(str, flags)], secrets.token_hex()
    environment = os.environ | {KEY_VARIABLE: key}
    with (
        psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process,
        ThreadPoolExecutor(settings.clients) as clients,
    ):
        try:
            client = LibreTranslateAPI(process.stdout.readline().strip() or sys.exit("The server did not start."), key)

            def translate(sentences: list[str]) -> list[str]:
                return list(clients.map(lambda text: client.translate(text, settings.src, settings.tgt), sentences))

            yield translate, process
        finally:
            process.terminate()


if __name__ == "__main__":
    main(parse_flags(ServingSettings, sys.argv[1:], "python -m benchmarks.serving"))
