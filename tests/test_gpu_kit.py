"""The kit's check, with every import refused that an offline machine with the kit would lack."""

import json
import os
import subprocess
import sys
from importlib.metadata import packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks import gpu_check, gpu_kit, offline
from benchmarks.cases import GPU
from tests.support import ROOT


def with_dependencies(*names):
    needed = (Requirement(line) for name in names for line in requires(name) or ())
    inner = [each.name for each in needed if not each.marker or each.marker.evaluate({"extra": ""})]
    return set(map(canonicalize_name, names)) | (with_dependencies(*inner) if inner else set())


def test_every_gpu_test_and_case_is_in_a_stage():
    staged = [ROOT / path for paths in gpu_check.TEST_STAGES.values() for path in paths]
    for path in (ROOT / "tests").rglob("test_*.py"):
        if path.name != "test_gpu_kit.py" and any(word in path.read_text() for word in ("DEVICES", "needs_gpu")):
            assert any(map(path.is_relative_to, staged)), path
    assert sorted(",".join(gpu_check.SPEED_STAGES.values()).split(",")) == sorted(case.name for case in GPU)


def test_the_check_needs_nothing_but_the_kit(real_data, base_model, tmp_path, monkeypatch):
    monkeypatch.setenv("XCONST_DATA", str(real_data))
    gpu_kit.copy_sources(tmp_path)
    tokenizers = {"llama_tokenizer": str(real_data / "llama2-tokenizer"), "qwen_tokenizer": str(base_model)}
    gpu_kit.pack_assets(gpu_kit.KitSettings(**tokenizers), tmp_path / offline.ASSETS)
    present = with_dependencies("torch", "transformers", "peft") | set(map(canonicalize_name, gpu_kit.PACKAGES))
    absent = [
        module
        for module, owners in packages_distributions().items()
        if not {*map(canonicalize_name, owners)} & {*present, "xconst"}
    ]
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({absent!r}))\n")
    only = "-p xdist.plugin --maxprocesses 1 -k 'float16 or (states and llama)'"
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": only, "XCONST_DATA": ""}
    command = [sys.executable, "-m", "benchmarks.gpu_check", "correctness", "memory", "--rehearse"]
    done = subprocess.run(command, cwd=tmp_path, env=environment)
    results = tmp_path / "outputs/gpu-check"
    assert done.returncode == 0, [path.read_text()[-3000:] for path in results.glob("*.log")]
    assert " 2 passed" in (results / "correctness.log").read_text()
    assert [len(row["values"]) for row in json.loads((results / "memory.json").read_text())["results"]] == [1, 1, 1]
