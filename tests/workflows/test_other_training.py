"""A cosine schedule, monolingual text, and going on with a run in TRL."""

import json

import pytest
import torch
import transformers

from tests.support import SAMPLE, metrics, refusal, write_corpus, xconst


def test_the_cosine_schedule_equals_transformers(job):
    xconst("finetune", **job, lr_schedule="cosine", warmup_steps=2, max_train_step=7, run_validation=False)
    optimizer = torch.optim.SGD([torch.zeros(1)], job["lr"])
    factor = transformers.get_cosine_schedule_with_warmup(optimizer, 2, 7).lr_lambdas[0]
    # Our warm-up does not spend a step at a rate of 0.
    expected = [0.5, 1, *map(factor, range(2, 7))]
    assert [row["lr"] / job["lr"] for row in metrics(job["output_dir"])] == pytest.approx(expected)


def test_monolingual_text_counts_for_ce_alone(job, base_model, tmp_path, capsys):
    texts = [SAMPLE[0]["fr"], " ".join(row["es"] for row in SAMPLE[:9])]
    (tmp_path / "fr.txt").write_text(f"\ufeff{texts[0]}\r\n\r\n", encoding="utf-8")
    (tmp_path / "es.jsonl").write_text(json.dumps({"id": 1, "text": texts[1]}))
    job |= {"data_path": write_corpus(tmp_path / "one.tsv", SAMPLE[:1]), "run_validation": False, "context_length": 100}
    job |= {"num_epochs": 1}
    xconst("finetune", **job | {"output_dir": tmp_path / "plain"})
    xconst("finetune", **job, monolingual_path=f"{tmp_path / 'fr.txt'},{tmp_path / 'es.jsonl'}")
    (plain,), (mixed,) = metrics(tmp_path / "plain"), metrics(job["output_dir"])
    model, tokenizer = (
        each.from_pretrained(base_model) for each in (transformers.AutoModelForCausalLM, transformers.AutoTokenizer)
    )
    whole = [[1, *tokenizer.encode(text), 1] for text in texts]
    pieces = [torch.tensor([ids[start : start + 100]]) for ids in whole for start in range(0, len(ids) - 1, 99)]
    total = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in pieces)
    assert len(pieces) > 2 and mixed["target_tokens"] == plain["target_tokens"] + sum(len(ids) - 1 for ids in whole)
    assert mixed["ce"] == pytest.approx(
        (plain["ce"] * plain["target_tokens"] + total) / mixed["target_tokens"], rel=1e-5
    )
    assert mixed["kl"] == pytest.approx(plain["kl"], rel=1e-4)
    assert "monolingual texts have changed" in refusal(capsys, "finetune", **job, monolingual_path=tmp_path / "fr.txt")
    assert "one.tsv is neither" in refusal(capsys, "finetune", **job, monolingual_path=job["data_path"])


@pytest.mark.parametrize("use_peft", [False, True])
def test_a_run_folder_trains_on_in_trl(use_peft, job, tmp_path):
    import datasets
    import peft
    import trl

    xconst("finetune", **job, use_peft=use_peft, max_train_step=1, run_validation=False)
    run = str(job["output_dir"])
    model = peft.AutoPeftModelForCausalLM.from_pretrained(run, is_trainable=True) if use_peft else run
    rows = [{"prompt": f"{row['de']}\nEnglish:", "chosen": row["en"], "rejected": row["fr"]} for row in SAMPLE[:2]]
    options = {"max_steps": 2, "learning_rate": 1e-2, "logging_steps": 1, "use_cpu": True, "bf16": False}
    arguments = trl.DPOConfig(tmp_path / "dpo", **options, save_strategy="no", report_to="none")
    tokenizer = transformers.AutoTokenizer.from_pretrained(run)
    trainer = trl.DPOTrainer(
        model, args=arguments, train_dataset=datasets.Dataset.from_list(rows), processing_class=tokenizer
    )
    trainer.train()
    first, second = (row["loss"] for row in trainer.state.log_history[:2])
    assert second < first
