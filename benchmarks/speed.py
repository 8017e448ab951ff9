"""`make bench`: XConST and its baselines, side by side on the same real text."""

import multiprocessing
import os
import platform
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import torch
from tabulate import tabulate

from benchmarks import cases, models
from benchmarks.cases import SMALL, Case, Trial
from llama_recipes_ext import files
from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.fields import OUTPUT, Settings, flag
from llama_recipes_ext.modeling.devices.hardware import pick_device

_OUT_OF_TIME = "out of time"


@dataclass(frozen=True, kw_only=True)
class BenchSettings(Settings):
    """Time XConST against its baselines: the GPU cases if there is a GPU, else the CPU cases."""

    cases: tuple[str, ...] = flag((), "only these cases", OUTPUT)
    repeats: int = flag(3, "timed repeats of each contender", OUTPUT, at_least=1)
    llama_tokenizer: str = flag("haoranxu/ALMA-7B-Pretrain", "for the Llama shapes: a name or a folder", OUTPUT)
    qwen_tokenizer: str = flag(SMALL, "for the Qwen shapes: any byte-level tokenizer", OUTPUT)
    model: str | None = flag(None, "use this model in every case", OUTPUT)
    miniature: bool = flag(False, "the GPU cases with a tiny model, to see that they run", OUTPUT)
    minutes: float | None = flag(None, "stop after this long, and list what was left", OUTPUT)
    output: Path = flag(Path("outputs/bench.json"), "where the measurements go", OUTPUT)


def main(settings: BenchSettings) -> None:
    device = pick_device().type
    known = cases.GPU if device == "cuda" else cases.CPU
    known = [case.in_miniature() for case in cases.GPU] if settings.miniature else known
    if unknown := set(settings.cases) - {case.name for case in known}:
        sys.exit(f"No case {min(unknown)}. There are: {', '.join(case.name for case in known)}.")
    deadline = time.monotonic() + 60 * (settings.minutes or 10**4)
    hardware, rows = _hardware(device, _apart(deadline, models.matmul_rate, device)), []
    print(hardware, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for case in (case for case in known if case.name in settings.cases or not settings.cases):
            for row in _measure(case, settings, Trial(case, "", device, settings.repeats, scratch), deadline):
                rows.append(row)
                files.write_json(settings.output, {"hardware": hardware, "results": rows})
            measured = [row for row in rows if row["case"] == case.name]
            print(f"\n{case.name}: {settings.model or case.model}\n\n{_table(case, measured)}", flush=True)
    if left := dict.fromkeys(row["case"] for row in rows if row.get("error") == _OUT_OF_TIME):
        print(f"\nThe time ran out before the end of: --cases {','.join(left)}")
    if any(row.get("error") not in (None, _OUT_OF_TIME) for row in rows):
        sys.exit("Some contenders failed; see their rows.")


def _measure(case: Case, settings: BenchSettings, trial: Trial, deadline: float) -> Iterator[dict[str, Any]]:
    for contender in case.contenders:
        row: dict[str, Any] = {"case": case.name, "contender": contender}
        try:
            model = settings.model or _model(case, settings, trial, deadline)
            yield row | _apart(deadline, _contend, contender, replace(trial, model=model))
        except TimeoutError:
            yield row | {"error": _OUT_OF_TIME}
        except cases.NotInstalled as reason:
            print(f"{contender} is left out: {reason}.")
        except Exception as error:  # one contender's failure must not cost the others' measurements
            yield row | {"error": f"{type(error).__name__}: {str(error)[:300]}"}


def _model(case: Case, settings: BenchSettings, trial: Trial, deadline: float) -> str:
    if case.model not in models.SHAPES:
        return case.model
    folder = Path(trial.scratch, case.model)
    if not folder.exists():
        # transformers reads any tokenizer beside a Qwen model as byte-level, which Llama 2's is not.
        tokenizer = settings.llama_tokenizer if case.model.startswith("llama") else settings.qwen_tokenizer
        _apart(deadline, models.write_random_model, case.model, tokenizer, trial.device, folder)
    return str(folder)


def _apart(deadline: float, work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that peak memory and patched modules belong to one contender."""
    if time.monotonic() > deadline:
        raise TimeoutError
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(work, *arguments).result(deadline - time.monotonic())
        finally:
            for child in multiprocessing.active_children():
                child.kill()


def _contend(contender: str, trial: Trial) -> dict[str, Any]:
    if trial.case.memory_cap and trial.device == "cuda":
        usable = trial.case.memory_cap * 10**9 - 2**29  # a real card also holds the CUDA context
        torch.cuda.set_per_process_memory_fraction(min(usable / torch.cuda.mem_get_info()[1], 1.0))
    result = getattr(import_module(f"benchmarks.{trial.case.kind}"), contender)(trial)
    if trial.device == "cuda" and trial.case.kind != "commands":
        return vars(result) | {"peak_gb": torch.cuda.max_memory_reserved() / 1e9}
    whose = resource.RUSAGE_CHILDREN if trial.case.kind == "commands" else resource.RUSAGE_SELF
    return vars(result) | {"peak_gb": resource.getrusage(whose).ru_maxrss * 1024 / 1e9}


def _table(case: Case, rows: list[dict[str, Any]]) -> str:
    medians = {row["contender"]: median(row["values"]) for row in rows if "values" in row}
    lines = []
    for row in rows:
        name = row["contender"]
        if "error" in row:
            lines.append([name, "", "", "", "", row["error"]])
            continue
        ratios = [
            f"{medians[name] / rate:.2f}x {other}"
            + (f" (target {goal}x)" if (goal := case.targets.get((name, other))) else "")
            for other, rate in medians.items()
            if name.startswith("ours") and not other.startswith("ours")
        ]
        spread = f"{min(row['values']):.3g} to {max(row['values']):.3g}"
        lines.append(
            [
                name,
                f"{medians[name]:.3g} {row['unit']}",
                spread,
                f"{row['peak_gb']:.1f}",
                "; ".join(ratios),
                row["note"],
            ]
        )
    return tabulate(lines, ["contender", "median", "range", "peak GB", "ratio", "note"], "github")


def _hardware(device: str, flops: float) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = f"{os.cpu_count()} cores of {named[1] if named else platform.processor()}"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "peft"))
    name = torch.cuda.get_device_name() if device == "cuda" else processor
    return f"{name}; {flops / 1e12:.3g} TFLOP/s on a large matrix product; {libraries}"


if __name__ == "__main__":
    main(parse_flags(BenchSettings, sys.argv[1:], "python -m benchmarks.speed"))
