import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import ROOT, SAMPLE, finish, flags, launch, write_corpus


@pytest.fixture(scope="session")
def manual():
    return (ROOT / "docs/reference/llama-recipes.md").read_text(encoding="utf-8")


@pytest.fixture(scope="session")
def inside(manual, base_model, tmp_path_factory):
    """What inside.py found, and the folder where it ran the manual's example on 16 pairs, all in one batch."""
    packages = os.environ.get("XCONST_TEST_LLAMA_RECIPES")
    if not packages:
        pytest.skip(
            "XCONST_TEST_LLAMA_RECIPES does not name a folder with llama-recipes; see docs/reference/llama-recipes.md"
        )
    folder = tmp_path_factory.mktemp("llama_recipes")
    (folder / "example.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], encoding="utf-8")
    for rows in (8, 200):
        write_corpus(folder / f"{rows}.tsv", SAMPLE[:rows])
    job = flags(model_name=base_model, data_path=folder / "8.tsv", xconst_alpha=0.25, save_metrics=True)
    job += flags(batch_size_training=16, num_epochs=3, lr=2e-3, gamma=1.0)
    jobs = {"full": job, "lora": job + flags(use_peft=True, lora_config__r=4)}
    path = os.pathsep.join([str(Path(packages).resolve()), str(ROOT)])
    environment = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    script = Path(__file__).with_name("inside.py")
    finish(launch(0, str(folder), str(base_model), json.dumps(jobs), script=script, env=environment))
    return SimpleNamespace(folder=folder, **json.loads((folder / "found.json").read_text()))
