"""`xconst finetune` in one process."""

import itertools
import json
import pickle
import shutil
from types import SimpleNamespace

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from llama_recipes_ext import Translator, files
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.splits import load_splits
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.training.batching.steps import StepOrder
from llama_recipes_ext.training.checkpointing import timing
from llama_recipes_ext.training.checkpointing.checkpoints import saved_steps
from llama_recipes_ext.training.checkpointing.timing import CheckpointTimer
from llama_recipes_ext.training.objective.causal import XConstObjective
from tests import support
from tests.support import SAMPLE, assert_same_run, metrics, refusal, weights, write_corpus, xconst
from tests.training.test_objective import plain_loss


def test_a_run_equals_a_plain_pytorch_loop_and_loads_in_transformers(job, base_model, corpus_file):
    xconst("finetune", **job, max_train_step=4, token_budget=300, xconst_alpha=0.3)
    model = transformers.AutoModelForCausalLM.from_pretrained(base_model)
    data, _ = load_splits(FinetuneSettings(data_path=(str(corpus_file),)), TextEncoder(support.tiny_tokenizer()))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=0)
    for row in metrics(job["output_dir"]):
        pairs = [data[index] for index in StepOrder(len(data), 16, 1, 0, 42).members(row["step"])]
        losses = plain_loss(model, pairs, 0.3)
        losses[0].backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        expected = [value.item() for value in (*losses, norm)]
        assert [row[key] for key in ("loss", "ce", "kl", "grad_norm")] == pytest.approx(expected, rel=1e-4)
    saved = transformers.AutoModelForCausalLM.from_pretrained(job["output_dir"])
    assert saved.lm_head.weight is saved.model.embed_tokens.weight
    for ours, theirs in zip(saved.parameters(), model.parameters(), strict=True):
        assert (ours - theirs).abs().mean() < 1e-6


def test_micro_batching_changes_nothing_even_with_dropout(job, tmp_path):
    lora = {"use_peft": True, "lora_dropout": 0.3, "max_train_step": 4}
    xconst("finetune", **job, **lora)
    xconst(
        "finetune", **job | {"output_dir": tmp_path / "small"}, **lora, token_budget=1, fsdp_activation_checkpointing=1
    )
    assert_same_run(tmp_path / "small", job["output_dir"], tolerance=1e-6)


@pytest.mark.parametrize("family", ["gemma3", "gpt_neox"])
def test_an_adapter_loads_in_plain_peft_and_translates_as_there(job, tmp_path, family):
    base, run = support.save_tiny(tmp_path / "base", family), job["output_dir"]
    targets = "dense_4h_to_h" if family == "gpt_neox" else '["down_proj", "q_proj"]'
    xconst(
        "finetune", **job | {"model_name": base, "lr": 0.02}, use_peft=True, lora_config__r=4, target_modules=targets
    )
    model, tokenizer = (
        peft.AutoPeftModelForCausalLM.from_pretrained(run),
        transformers.AutoTokenizer.from_pretrained(run),
    )
    assert model.peft_config["default"].r == 4
    assert all(value.abs().max() > 0 for name, value in weights(run).items() if "vision" not in name)
    prompt = tokenizer("Translate this from German into English:\nGerman: Guten Tag.\nEnglish:", return_tensors="pt")
    output = model.generate(**prompt, num_beams=5, max_new_tokens=8)[0, prompt["input_ids"].shape[1] :]
    ours = Translator.load(run, device="cpu").translate(["Guten Tag."], "de", "en", max_new_tokens=8, guard=False)
    assert ours == [" ".join(tokenizer.decode(output, skip_special_tokens=True).splitlines()).strip()]


def test_the_run_records_itself_and_no_secret(job, monkeypatch):
    for name in ("HF_TOKEN", "WANDB_API_KEY"):
        monkeypatch.setenv(name, "secret" + "0" * 34)
    tracking = {"use_tensorboard": True, "use_wandb": True, "wandb_config__mode": "offline"}
    xconst("finetune", **job, **tracking, prompt_type="t-enc", num_epochs=2, gamma=0.5)
    run = job["output_dir"]
    record = json.loads((run / "xconst_run.json").read_text())
    assert (record["format_version"], record["prompt_type"], record["directions"]) == (2, "t-enc", ["de-en", "en-de"])
    assert record["base_model"] == str(job["model_name"])
    assert [(row["pairs"], row["lr"]) for row in metrics(run)[6:9]] == [(16, 1e-3), (8, 1e-3), (16, 5e-4)]
    assert not any(b"secret0" in path.read_bytes() for path in run.rglob("*") if path.is_file())
    assert list((files.cache_dir() / "wandb").glob(f"offline-run-*{(run / 'wandb_id.txt').read_text().strip()}"))
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("loss")
    assert [event.value for event in logged] == pytest.approx([row["loss"] for row in metrics(run)])


def test_validation_can_translate_a_sample(job, tmp_path):
    LanguageIdentifier.train([item for row in SAMPLE[:99] for item in row.items()], tmp_path / "lid.bin")
    validation = {"validation_path": write_corpus(tmp_path / "dev.tsv", SAMPLE[200:204]), "validation_samples": 4}
    xconst("finetune", **job, **validation, lid_model=tmp_path / "lid.bin", validate_every=3, max_train_step=4)
    rows = metrics(job["output_dir"])
    assert [row["step"] for row in rows if "validation_loss" in row] == [3, 4]
    assert 0 <= rows[3]["validation_chrf"] < 30 and rows[3]["validation_off_target"] in (0, 25, 50, 75, 100)


def test_bfloat16_updates_accumulate_in_float32(job, base_model):
    xconst("finetune", **job | {"mixed_precision": True, "lr": 2e-5}, max_train_step=2, save_optimizer=True)
    name = "model.layers.0.mlp.up_proj.weight"
    master = load_file(next(job["output_dir"].glob("checkpoints/*/shard-*")))[f"{name}/weight"]
    assert master.dtype == torch.float32 and (master != weights(base_model)[name]).float().mean() > 0.99
    assert transformers.AutoModelForCausalLM.from_pretrained(job["output_dir"]).dtype == torch.bfloat16


def test_frozen_layers_stay_and_an_adapter_can_be_continued(job, base_model, tmp_path):
    xconst("finetune", **job, freeze_layers=True, max_train_step=1)
    before, after = weights(base_model), weights(job["output_dir"])
    assert {name for name in before if before[name].equal(after[name])} == {n for n in before if ".layers.0." in n}
    first, second = (job | {"output_dir": tmp_path / name, "use_peft": True} for name in "ab")
    xconst("finetune", **first, max_train_step=2)
    xconst("finetune", **second | {"lr": 0}, max_train_step=1, from_peft_checkpoint=tmp_path / "a")
    torch.testing.assert_close(weights(tmp_path / "b"), weights(tmp_path / "a"))


@pytest.mark.parametrize("lossy", [{"quantization": "4bit"}, {"quantization": "8bit"}, {"fp8": True}], ids=str)
def test_lossy_frozen_weights_train_and_the_adapter_merges_into_the_exact_base(job, base_model, tmp_path, lossy):
    lora = job | {"use_peft": True, "lr": 0.01, "max_train_step": 5}
    xconst("finetune", **lora, **lossy)
    xconst("finetune", **lora | {"output_dir": tmp_path / "exact"})
    ours, exact = ([row["loss"] for row in metrics(run)] for run in (job["output_dir"], tmp_path / "exact"))
    assert ours != exact and ours == pytest.approx(exact, rel=0.03) and ours[-1] < ours[0]
    layer = Translator.load(job["output_dir"], device="cpu").backend.decoder.model.layers[0]
    assert layer.out.packed.to_dense().equal(weights(base_model)["model.layers.0.self_attn.o_proj.weight"])
    if "quantization" in lossy:
        assert Translator.load(job["output_dir"], **lossy).translate(["Ja."], "de", "en", max_new_tokens=4)[0]


def sabotage(monkeypatch, effect):
    forward = XConstObjective.forward
    monkeypatch.setattr(XConstObjective, "forward", lambda self, batch: effect(forward(self, batch), batch))


def test_a_non_finite_step_is_skipped_and_a_streak_stops_the_run(job, monkeypatch, capsys, tmp_path):
    poisoned = iter([False, True, False, True] + [True] * 99)  # the fourth pass is validation
    sabotage(
        monkeypatch, lambda losses, _: type(losses)(*(x * torch.nan for x in losses)) if next(poisoned) else losses
    )
    validation = write_corpus(tmp_path / "dev.tsv", SAMPLE[200:202])
    xconst("finetune", **job, max_train_step=3, token_budget=9999, validation_path=validation)
    rows = metrics(job["output_dir"])
    assert [row["skipped"] for row in rows] == [False, True, False] and rows[2]["validation_loss"] is None
    assert all(value.isfinite().all() for value in weights(job["output_dir"]).values())
    assert "Step 2 was skipped" in capsys.readouterr().err
    assert "5 steps in a row" in refusal(capsys, "finetune", **job, overwrite=True)


def test_out_of_memory_lowers_the_budget_or_says_what_to_change(job, monkeypatch, capsys, tmp_path):
    xconst("finetune", **job, max_train_step=3)
    limit = 500

    def cramped(losses, batch):
        if batch.tokens.numel() > limit:
            raise torch.OutOfMemoryError
        return losses

    sabotage(monkeypatch, cramped)
    xconst("finetune", **job | {"output_dir": tmp_path / "cramped"}, max_train_step=3)
    assert "Out of memory; going on" in capsys.readouterr().err
    assert_same_run(tmp_path / "cramped", job["output_dir"])
    limit = 0
    assert "Lower --context_length" in refusal(capsys, "finetune", **job, overwrite=True)


def test_a_folder_with_another_run_is_never_overwritten_unasked(job, capsys, tmp_path):
    run, job = job["output_dir"], job | {"max_train_step": 1}
    xconst("finetune", **job)
    (run / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in run.iterdir()}
    assert "--xconst_alpha was 0.1 and is now 0.2" in refusal(capsys, "finetune", **job, xconst_alpha=0.2)
    other = write_corpus(tmp_path / "other.tsv", SAMPLE[1:61])
    assert "training data" in refusal(capsys, "finetune", **job | {"data_path": other})
    assert "is an input of this command" in refusal(capsys, "finetune", **job | {"model_name": run}, overwrite=True)
    with OutputFolder(run, Work.RUN).locked():
        assert "Another job" in refusal(capsys, "finetune", **job)
    xconst("finetune", **job | {"data_path": shutil.copy(job["data_path"], tmp_path / "moved.tsv")})
    assert "already finished" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in run.iterdir()} == before
    xconst("finetune", **job, use_peft=True, overwrite=True)
    assert (run / "notes.txt").exists() and not (run / "model.safetensors").exists()
    foreign = shutil.copytree(job["model_name"], tmp_path / "foreign")
    assert "is in its way" in refusal(capsys, "finetune", **job | {"output_dir": foreign}, overwrite=True)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"xconst_alfa": 0.1}, "Did you mean --xconst_alpha"),
        ({"xconst_alpha": -1}, "at least 0"),
        ({"xconst_alpha": "nan"}, "takes a number"),
        ({"use_peft": "maybe"}, "True or False"),
        ({"pure_bf16": True}, "accumulate in float32"),
        ({"quantization": "4bit"}, "need --use_peft"),
        ({"use_peft": True, "target_modules": "dwn_proj"}, "Did you mean down_proj"),
        ({"model_name": "./nowhere"}, "no folder ./nowhere"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(job, capsys, wrong, message):
    assert message in refusal(capsys, "finetune", **job | wrong)
    assert not job["output_dir"].exists()


def test_a_base_model_that_changed_in_place_is_noticed(job, capsys, tmp_path):
    job |= {"model_name": support.save_tiny(tmp_path / "base"), "max_train_step": 1}
    xconst("finetune", **job)
    support.save_tiny(tmp_path / "base")
    xconst("finetune", **job)
    support.save_tiny(tmp_path / "base", seed=1)
    assert "base have changed" in refusal(capsys, "finetune", **job)


def test_an_old_style_llama_folder_trains_and_saves(job, tmp_path):
    """Pickled shards, and sampling settings that transformers would refuse to save again."""
    model = shutil.copytree(job["model_name"], tmp_path / "old")
    torch.save(weights(model), model / "pytorch_model.bin")
    (model / "model.safetensors").unlink()
    config = json.loads((model / "config.json").read_text())
    del config["rope_parameters"]
    (model / "config.json").write_text(
        json.dumps(config | {"max_length": 512, "rope_scaling": None, "pad_token_id": 0})
    )
    (model / "generation_config.json").write_text(json.dumps({"temperature": 0.9, "top_p": 0.6, "eos_token_id": 1}))
    xconst("finetune", **job | {"model_name": model}, max_train_step=1)
    assert transformers.GenerationConfig.from_pretrained(job["output_dir"]).eos_token_id == [1]


def test_a_disk_without_room(job, capsys, monkeypatch):
    usage, wait = shutil.disk_usage(job["model_name"]), CheckpointTimer._wait
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    assert "Give another --output_dir" in refusal(capsys, "finetune", **job)
    monkeypatch.setattr(CheckpointTimer, "_wait", lambda self, seconds: wait(self, seconds) or setattr(self, "due", 0))
    xconst("finetune", **job, use_peft=True, max_train_step=1)
    assert "No checkpoint was written" in capsys.readouterr().err and weights(job["output_dir"])


def test_checkpoints_are_on_by_default(job, monkeypatch):
    clock = itertools.count(step=25)
    monkeypatch.setattr(timing, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    xconst("finetune", **job, max_train_step=4, save_optimizer=True, keep_checkpoints=9)
    assert saved_steps(job["output_dir"]) == [3, 4]


def test_a_model_too_large_is_refused_from_its_configuration_alone(job, capsys, tmp_path):
    transformers.LlamaConfig(num_hidden_layers=999).save_pretrained(tmp_path / "huge")
    assert "What would fit" in refusal(capsys, "finetune", **job | {"model_name": tmp_path / "huge"})


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_code_that_comes_with_a_model_runs_unasked(job, capsys, tmp_path):
    model, mark = shutil.copytree(job["model_name"], tmp_path / "model"), tmp_path / "mark"
    job |= {"model_name": model}
    save_file({"lm_head.weight": torch.zeros(512, 64)}, model / "model.safetensors")
    assert "lacks weights" in refusal(capsys, "finetune", **job)
    (model / "model.safetensors").unlink()
    torch.save({"weight": LeavesAMark(mark)}, model / "pytorch_model.bin", pickle_module=pickle)
    assert "holds more than tensors" in refusal(capsys, "finetune", **job)
    (model / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    (model / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    assert "--trust_remote_code" in refusal(capsys, "finetune", **job)
    assert not mark.exists()
