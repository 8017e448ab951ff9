"""Decoding contenders. Every hypothesis is held to its reference's length, on all sides."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any, cast

import torch
from transformers import AutoTokenizer

from benchmarks.cases import NotInstalled, Result, Trial
from benchmarks.models import load_stock
from benchmarks.timing import at_best_batch_size, seconds
from benchmarks.workloads import TEXTS, Line
from llama_recipes_ext import Translator, prompts
from llama_recipes_ext.artifacts import hub
from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.decoding.beams import Job
from llama_recipes_ext.decoding.with_generate import generate_search
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.modeling.devices import triton_support
from llama_recipes_ext.translator.engine import Engine
from llama_recipes_ext.translator.pivot import through_pivot
from llama_recipes_ext.translator.requests import Request, translate_all

UNIT = "sentences/s"
_BASELINE_SENTENCES = 256
Search = Callable[[list[Job], int], list[list[int]]]


def ours(trial: Trial, **options: Any) -> Result:
    case, translator = trial.case, Translator.load(trial.model, device=trial.device, **options)
    engine = cast(Engine, translator.backend)
    answer = partial(engine.answer, settings=DecodingSettings(beam_size=case.beam_size))

    def translate(lines: list[Line]) -> None:
        lengths = engine.encoder.lengths([line.reference for line in lines])
        requests = [Request(line.source, line.direction, length=n + 1) for line, n in zip(lines, lengths, strict=True)]
        through_pivot(partial(translate_all, answer), requests, "en" if case.text == "pivot" else None)

    lines = TEXTS[case.text](case.size)
    calls = [[line] for line in lines] if case.one_at_a_time else [lines]
    translate([Line(lines[0].direction, "Warm up.", "Warm up.")])
    return Result([len(lines) / seconds(lambda: list(map(translate, calls))) for _ in range(trial.repeats)], UNIT)


def ours_8bit(trial: Trial) -> Result:
    return ours(trial, quantization="8bit")


def ours_without_triton(trial: Trial) -> Result:
    os.environ[triton_support.SWITCH] = "0"
    return ours(trial)


def generate(trial: Trial) -> Result:
    """transformers' `generate`, on length-sorted batches."""
    model, end = load_stock(trial.model, trial.device), AutoTokenizer.from_pretrained(trial.model).eos_token_id

    def search(jobs: list[Job], batch_size: int) -> list[list[int]]:
        found = dict(generate_search(model, jobs, trial.case.beam_size, [end], batch_size))
        return [found[number].tokens for number in range(len(jobs))]

    return _baseline(trial, search)


def ctranslate2(trial: Trial) -> Result:
    """In int8, with all cores on one batch or with one core a batch, whichever is faster."""
    import ctranslate2

    folder = Path(trial.scratch, "ct2", trial.model)
    if not folder.exists():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:  # not to count its memory
            apart.submit(
                ctranslate2.converters.TransformersConverter(trial.model).convert, str(folder), None, "int8"
            ).result()
    cores = torch.get_num_threads()
    layouts = dict.fromkeys([(1, cores), (1 if trial.case.one_at_a_time else cores, 1)])
    results = [_ctranslate2(trial, folder, *layout) for layout in layouts]
    best = max(results, key=lambda result: median(result.values))
    return replace(best, note="; ".join(result.note for result in results))


def _ctranslate2(trial: Trial, folder: Path, workers: int, threads: int) -> Result:
    """It has one length limit a batch, so each batch runs to its mean length, which favours it."""
    import ctranslate2

    options = {"compute_type": "int8", "inter_threads": workers, "intra_threads": threads}
    generator = ctranslate2.Generator(str(folder), trial.device, **options)
    tokenizer = AutoTokenizer.from_pretrained(trial.model)

    def search(jobs: list[Job], batch_size: int) -> list[list[int]]:
        order = sorted(range(len(jobs)), key=lambda number: -len(jobs[number].prompt))
        found: dict[int, Any] = {}
        for numbers in (order[start : start + batch_size] for start in range(0, len(jobs), batch_size)):
            length = round(fmean(jobs[number].budget for number in numbers))
            results = generator.generate_batch(
                [tokenizer.convert_ids_to_tokens(jobs[number].prompt) for number in numbers],
                beam_size=trial.case.beam_size,
                min_length=length,
                max_length=length,
                include_prompt_in_result=False,
                asynchronous=True,
            )
            found |= dict(zip(numbers, results, strict=True))
        return [found[number].result().sequences_ids[0] for number in range(len(jobs))]

    result = _baseline(trial, search)
    return replace(result, note=f"{workers} x {threads} threads, {result.note}")


def llama_cpp(trial: Trial) -> Result:
    """Greedy in Q8_0, by llama.cpp's own benchmark, on prompts and outputs of the workload's mean lengths."""
    bench, converter = shutil.which("llama-batched-bench"), shutil.which("convert_hf_to_gguf.py")
    if not (bench and converter):
        raise NotInstalled("llama-batched-bench and convert_hf_to_gguf.py are not on PATH")
    model = Path(trial.scratch, f"{trial.model.replace('/', '-')}.gguf")
    if not model.exists():
        folder = trial.model if Path(trial.model).is_dir() else hub.snapshot(trial.model, ["*.json", "*.safetensors"])
        words = [sys.executable, converter, folder, "--outtype", "q8_0", "--outfile", model]
        subprocess.run(list(map(str, words)), check=True, capture_output=True)
    encoder, template = TextEncoder(AutoTokenizer.from_pretrained(trial.model)), prompts.decoding_template("gpt-mt")
    lines = TEXTS[trial.case.text](trial.case.size)
    prompt = round(fmean(map(len, encoder.prompts([(template, line.direction, line.source) for line in lines]))))
    length = round(fmean(encoder.lengths([line.reference for line in lines]))) + 1

    def rate(size: int, _: int) -> float:
        sizes = ["-c", size * (prompt + length), "-npp", prompt, "-ntg", length, "-npl", size]
        words = [bench, "-m", model, "-t", torch.get_num_threads(), *sizes, "--output-format", "jsonl"]
        printed = subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True)
        rows = [line for line in (printed.stdout + printed.stderr).splitlines() if line.startswith('{"')]
        return float(size / json.loads(rows[-1])["t"])

    rates, note = at_best_batch_size(rate, trial.case.batch_sizes, trial.repeats)
    return Result(rates, UNIT, note)


def _baseline(trial: Trial, search: Search) -> Result:
    encoder, template = TextEncoder(AutoTokenizer.from_pretrained(trial.model)), prompts.decoding_template("gpt-mt")
    lines = TEXTS[trial.case.text](trial.case.size)
    if len(lines) > _BASELINE_SENTENCES:  # whole batches from the sorted workload, so that padding stays as low
        lines.sort(key=lambda line: encoder.lengths([line.source]))
        run, stride = max(trial.case.batch_sizes), len(lines) // _BASELINE_SENTENCES
        lines = [line for number, line in enumerate(lines) if number // run % stride == stride // 2]
    lengths = [length + 1 for length in encoder.lengths([line.reference for line in lines])]

    def translate(batch_size: int) -> None:
        texts, pivots = [line.source for line in lines], trial.case.text == "pivot"
        routes = [(line.direction.src, *["en"] * pivots, line.direction.tgt) for line in lines]
        for leg in range(1 + pivots):
            items = [(template, Direction(*way[leg : leg + 2]), text) for way, text in zip(routes, texts, strict=True)]
            jobs = [Job(*each, exact=True) for each in zip(encoder.prompts(items), lengths, strict=True)]  # type: ignore[misc]
            texts = encoder.decode(search(jobs, batch_size))

    search([Job([1, 2, 3], 2, exact=True)], 1)
    rates, note = at_best_batch_size(
        lambda size, _: len(lines) / seconds(lambda: translate(size)), trial.case.batch_sizes, trial.repeats
    )
    return Result(rates, UNIT, note)
