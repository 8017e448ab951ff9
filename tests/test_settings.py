"""Settings made in Python, and what follows from a flag's saying what it affects."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.fields import NOTHING, OUTPUT, WEIGHTS, flag
from llama_recipes_ext.config.training import FinetuneSettings, LoraSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.workflows.finetune import run_changes
from llama_recipes_ext.workflows.sweep.naming import folder_of


def test_python_values_become_what_the_same_flags_do():
    words = ["--optimizer", "radam", "--data_path", "a,b", "--output_dir", "out", "--lr", "1", "--use_peft", "--r", "4"]
    lora = LoraSettings(r=np.int64(4), target_modules="down_proj")
    made = FinetuneSettings(
        optimizer="RAdam", data_path=[Path("a"), "b"], output_dir="out", lr=1, use_peft="yes", lora_config=lora
    )
    assert made == parse_flags(FinetuneSettings, words)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"lr_schedule": "wavy"}, "--lr_schedule takes constant"),
        ({"num_epochs": 1.5}, "a whole number"),
        ({"num_epochs": True}, "a whole number"),
        ({"lr": float("nan")}, "a number"),
        ({"use_peft": "perhaps"}, "True or False"),
        ({"model_name": None}, "takes text"),
        ({"seed": -1}, "at least 0"),
    ],
)
def test_python_values_are_refused_as_flags_are(wrong, message):
    with pytest.raises(XConstError, match=message):
        FinetuneSettings(**wrong)


@dataclass(frozen=True, kw_only=True)
class Later(FinetuneSettings):
    smoothing: float = flag(0.0, "changes the weights", WEIGHTS)
    samples: int = flag(0, "changes what is logged", OUTPUT)
    workers: int = flag(1, "changes the speed", NOTHING)


def test_a_new_flag_needs_only_its_declaration(job, capsys, monkeypatch, tmp_path):
    from llama_recipes_ext.workflows.finetune.run import train

    job |= {"max_train_step": 1}
    train(FinetuneSettings(**job))
    monkeypatch.setattr(run_changes, "FinetuneSettings", Later)
    train(Later(**job, samples=3, workers=2))
    with pytest.raises(XConstError, match=r"--smoothing was 0\.0 and is now 0\.1"):
        train(Later(**job, smoothing=0.1))

    def in_a_sweep(settings):
        return folder_of("finetune", settings, tmp_path, tmp_path)

    assert in_a_sweep(FinetuneSettings()) == in_a_sweep(Later(workers=2)) != in_a_sweep(Later(smoothing=0.1))
