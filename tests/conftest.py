import logging
import os
import shutil
from pathlib import Path

# Results are compared with float32 references, so torch is told of no bfloat16 instructions, before it starts.
os.environ["ATEN_CPU_CAPABILITY"] = "avx2"

import pytest
import torch
from hypothesis import settings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # it then runs kernels in numpy. Set before anything imports it
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("XCONST_TEST_DATA"):
        pytest.skip("XCONST_TEST_DATA does not name a folder with the paper's data")
    return Path(os.environ["XCONST_TEST_DATA"])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XCONST_CACHE", str(tmp_path_factory.mktemp("cache")))
        # An empty local copy, so that nothing is ever downloaded from the data's real hosts.
        patch.setenv("XCONST_DATA", str(tmp_path_factory.mktemp("no-data")))
        yield


@pytest.fixture(autouse=True)
def fresh_logger():
    """The command line takes the logger over; `caplog` needs it back."""
    logger = logging.getLogger("llama_recipes_ext")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.INFO)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def base_model(tmp_path_factory):
    from tests.support import save_tiny

    return save_tiny(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="session")
def corpus_file(tmp_path_factory):
    """60 English-German rows: 120 pairs."""
    from tests.support import SAMPLE, write_corpus

    return write_corpus(tmp_path_factory.mktemp("corpus") / "pairs.tsv", SAMPLE[:60])


@pytest.fixture
def job(base_model, corpus_file, tmp_path):
    """The flags of a short training run."""
    inputs = {"model_name": base_model, "data_path": corpus_file, "output_dir": tmp_path / "run"}
    return inputs | {"pairs_per_step": 16, "lr": 1e-3, "mixed_precision": False}


@pytest.fixture(scope="session")
def trained_run(base_model, corpus_file, tmp_path_factory):
    """Trained until its translations end by themselves."""
    from tests.support import xconst

    run = tmp_path_factory.mktemp("trained") / "run"
    inputs = {"model_name": base_model, "data_path": corpus_file, "output_dir": run}
    xconst("finetune", **inputs, prompt_type="t-dec", pairs_per_step=16, lr=5e-3, num_epochs=12)
    return run
