"""`make gpu-check`: the GPU tests and benchmarks, in stages of under ten minutes, the most important first.

It runs in a checkout, or in the folder that `make gpu-kit` makes. Each stage's log and figures are written as it goes.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from benchmarks import offline

ROOT = Path(__file__).parents[1]
TEST_STAGES = {
    "correctness": (
        "tests/training/test_objective.py",
        "tests/training/test_seq2seq.py",
        "tests/decoding",
        "tests/modeling/test_representations.py",
        "tests/modeling/test_families.py",
    ),
    "sharding": ("tests/workflows/test_torchrun.py",),
}
SPEED_STAGES = {
    "training": "train-lora",
    "beam": "beam,one-at-a-time",
    "memory": "train-in-24gb,beam-in-24gb,train-13b-in-40gb",
    "more-training": "train-full",
    "more-decoding": "greedy,paragraphs,pivot",
    "beam-13b": "beam-13b",
    "commands": "commands",
}
STAGES = [*TEST_STAGES, *SPEED_STAGES]
_STAGE_SECONDS = 580
_BENCHMARK_MINUTES = 9  # it stops by itself, and lists what it did not reach
_HAS_GPU = (
    "import sys; from llama_recipes_ext.modeling.devices.hardware import usable_gpus; sys.exit(not usable_gpus())"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"by default all of: {', '.join(STAGES)}")
    parser.add_argument("--output_dir", type=Path, default=Path("outputs/gpu-check"))
    parser.add_argument("--rehearse", action="store_true", help="the same on the CPU, with a tiny model")
    options, bench_flags = parser.parse_known_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}. Write a benchmark's flags as --name=value.")
    output = options.output_dir.resolve()
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        variables, kit_flags = offline.unpack(ROOT, Path(scratch)) if offline.is_kit(ROOT) else ({}, [])
        environment = os.environ | variables | ({"CUDA_VISIBLE_DEVICES": ""} if options.rehearse else {})
        if (
            not options.rehearse
            and subprocess.run([sys.executable, "-c", _HAS_GPU], env=environment, cwd=ROOT).returncode
        ):
            sys.exit("There is no GPU that this torch can use. --rehearse runs the stages on the CPU.")
        outcomes = {}
        for stage in options.stages or STAGES:
            print(f"\n== {stage} ==", flush=True)
            words = command(stage, options.rehearse, output, [*kit_flags, *bench_flags])
            outcomes[stage] = _run(words, environment, output / f"{stage}.log")
    print("", *(f"{stage:<15}{outcome}" for stage, outcome in outcomes.items()), f"Logs are in {output}.", sep="\n")
    sys.exit(any(outcome != "done" for outcome in outcomes.values()))


def command(stage: str, rehearse: bool, output: Path, bench_flags: list[str]) -> list[str]:
    if stage in TEST_STAGES:
        workers = min(os.cpu_count() or 1, 4) if stage == "correctness" else 0
        return ["-m", "pytest", "-v", "-m", "gpu_twin" if rehearse else "gpu", f"-n{workers}", *TEST_STAGES[stage]]
    limits = ["--repeats=1", "--miniature"] if rehearse else ["--repeats=2"]
    limits += [f"--minutes={_BENCHMARK_MINUTES}", f"--output={output / stage}.json"]
    return ["-m", "benchmarks.speed", f"--cases={SPEED_STAGES[stage]}", *limits, *bench_flags]


def _run(words: list[str], environment: dict[str, str], log: Path) -> str:
    """In a process group of its own, so that no worker outlives its stage and keeps the GPU."""
    process = subprocess.Popen(
        [sys.executable, "-u", *words],
        env=environment,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    alarm = threading.Timer(_STAGE_SECONDS, os.killpg, [process.pid, signal.SIGKILL])
    alarm.start()
    try:
        with log.open("wb", buffering=0) as copy:
            for line in process.stdout or ():
                copy.write(line)
                print(line.decode(errors="replace"), end="", flush=True)
        code = process.wait()
    finally:
        timed_out = alarm.finished.is_set()
        alarm.cancel()
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    return "out of time" if timed_out else "failed" if code else "done"


if __name__ == "__main__":
    main()
