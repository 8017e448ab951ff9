"""`finetune --multiway`, and the check that ends further training, on a tiny model that knows its data by heart."""

import shutil
from collections import Counter

import pytest

from llama_recipes_ext import Translator
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.runs import RunRecord
from llama_recipes_ext.training.stepper import Stepper
from llama_recipes_ext.workflows.finetune import retention
from llama_recipes_ext.workflows.finetune.validation import Validator
from tests.data.test_multiway import read, write
from tests.support import SAMPLE, assert_same_run, finish, flags, launch, metrics, refusal, write_corpus, xconst

ROWS = [row for row in SAMPLE if min(map(len, row.values())) >= 30][:60]
BRIEF = {"prompt_type": "t-dec", "pairs_per_step": 16, "mixed_precision": False, "xconst_alpha": 0}


@pytest.fixture(scope="module")
def learned(base_model, tmp_path_factory):
    """English into German and French. The sentences that the check translates come up most."""
    folder = tmp_path_factory.mktemp("learned")
    corpus = write_corpus(folder / "rows.tsv", ROWS + ROWS[:8] * 8, ("en", "de", "fr"))
    inputs = {"model_name": base_model, "data_path": corpus, "output_dir": folder / "run", "directions": "en-de,en-fr"}
    xconst("finetune", **inputs, **BRIEF, lr=8e-3, lr_schedule="linear", num_epochs=20, run_validation=False)
    return folder / "run"


@pytest.fixture
def command(learned, tmp_path):
    """No sentence has both translations."""
    rows = [{"en": row["en"], code: row[code]} for code, own in (("de", ROWS[::2]), ("fr", ROWS[1::2])) for row in own]
    paths = {"model_name": learned, "data_path": write(tmp_path / "rows.jsonl", rows), "output_dir": tmp_path / "run"}
    return paths | BRIEF | {"lr": 1e-4, "max_train_step": 4, "validation_pairs": 20, "multiway": True}


def test_both_stages_resume_and_keep_the_held_out_pairs_out(command, monkeypatch, capsys, tmp_path):
    command |= {"use_peft": True, "lora_config__r": 4, "save_every": 1, "pairs_per_direction": 30, "overwrite": True}
    run, steps, train = command["output_dir"], [], Stepper.train

    def noted(self, pairs, step, *rest):
        steps.append((self.settings.multiway, step))
        return 1 / 0 if steps.count((True, 3)) == 1 and step == 3 else train(self, pairs, step, *rest)

    monkeypatch.setattr(Stepper, "train", noted)
    with pytest.raises(ZeroDivisionError):
        xconst("finetune", **command)
    made = (run / "multiway/data/report.json").stat().st_mtime_ns
    xconst("finetune", **command)
    assert steps == [(False, step) for step in (1, 2, 3, 4)] + [(True, step) for step in (1, 2, 3, 3, 4)]
    assert (run / "multiway/data/report.json").stat().st_mtime_ns == made
    assert "No direction of" in capsys.readouterr().err

    pairs, held_out = read(run / "multiway/data"), read(run / "multiway/held_out.jsonl")
    assert len(held_out) == 20 and {way for way, *_ in pairs} == {"de-fr", "fr-de"}
    assert {target for *_, target in pairs} <= {row[code] for row in ROWS for code in ("de", "fr")}
    assert {target for *_, target in pairs}.isdisjoint(text for _, *texts in held_out for text in texts)
    record = RunRecord.of(run)
    assert record.data["pairs"] == 100 + len(pairs) and record.data["validation_pairs"] == 20
    shares = Counter()
    for way, part in record.data["mix"].items():
        shares["en" in way] += part["share"]
    assert shares == pytest.approx({True: 0.5, False: 0.5})

    del command["overwrite"]
    assert "--pairs_per_direction was 30" in refusal(capsys, "finetune", **command | {"pairs_per_direction": 5})
    assert "--lr was" in refusal(capsys, "finetune", **command | {"lr": 1e-3})
    shutil.rmtree(run / "multiway")
    assert "without its first stage" in refusal(capsys, "finetune", **command)
    assert len(Translator.load(run).translate([ROWS[0]["de"]], "de", "fr", max_new_tokens=2)) == 1


def test_full_weights_on_two_ranks_equal_one(command, learned, tmp_path):
    command |= {"directions": "en-de,en-fr,de-fr", "max_train_step": 2, "validation_pairs": 4}
    ranks = launch(2, *flags(**command | {"output_dir": tmp_path / "two"}))
    xconst("finetune", **command)
    assert finish(ranks).count("No direction of") == 2
    assert_same_run(tmp_path / "two", command["output_dir"])
    assert RunRecord.of(tmp_path / "two").directions == ["de-fr", "en-de", "en-fr"] and metrics(tmp_path / "two")
    xconst("export", model=tmp_path / "two", output_dir=tmp_path / "export", check_sentences=1)
    card = (tmp_path / "export/README.md").read_text()
    assert f"Base model: {learned.name}\n" in card.replace("  \n", "\n") and "machine-translated" in card


def test_what_cannot_work_is_refused_before_training(command, corpus_file, capsys):
    assert "beside two other languages" in refusal(capsys, "finetune", **command | {"data_path": corpus_file})
    assert "directions with English" in refusal(capsys, "finetune", **command, directions="de-fr")
    assert "can't make es-fr" in refusal(capsys, "finetune", **command, directions="en-de,en-fr,es-fr")
    assert "needs --multiway" in refusal(capsys, "finetune", **command | {"multiway": False}, pairs_per_direction=3)
    assert not command["output_dir"].exists()
    (command["output_dir"] / "multiway/mine").mkdir(parents=True)
    assert "multiway is not empty" in refusal(capsys, "finetune", **command)
    assert "finetune alone" in refusal(capsys, "specialize", output_dir="nowhere", multiway=True)


@pytest.mark.parametrize("identifier", [True, False])
def test_further_training_says_which_direction_it_lost(identifier, learned, tmp_path, capsys):
    start = shutil.copytree(
        learned, tmp_path / "start", ignore=None if identifier else shutil.ignore_patterns("guard_*")
    )
    corpus = write_corpus(tmp_path / "de.tsv", ROWS[:8])
    job = BRIEF | {"model_name": start, "data_path": corpus, "directions": "en-de", "run_validation": False}
    # The new prompt names no language, so the model has no way left to answer in French.
    job |= {"prompt_type": "{source}\\n{target}", "lr": 5e-3, "num_epochs": 40}
    xconst("finetune", **job, output_dir=tmp_path / "run")
    assert "This model has lost en-fr, which" in capsys.readouterr().err
    french = Translator.load(tmp_path / "run").translate([ROWS[0]["en"]], "en", "fr", guard=False, beam_size=1)
    assert french == [ROWS[0]["de"]]


def test_the_check_decodes_without_dropout_when_nothing_is_validated(job, tmp_path, monkeypatch):
    job |= {"use_peft": True, "run_validation": False, "directions": "en-de", "max_train_step": 2}
    xconst("finetune", **job | {"lr": 5e-2}, lora_dropout=0.5)
    seen, translate = [], Validator.translate
    monkeypatch.setattr(Validator, "translate", lambda *a, **named: seen.append(translate(*a, **named)) or seen[-1])
    xconst("finetune", **job | {"lr": 0, "output_dir": tmp_path / "same"}, from_peft_checkpoint=job["output_dir"])
    before, after = seen
    assert before == after and len(before) == 8


def test_further_training_keeps_the_prompt_and_names_directions_past_the_limit(learned, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(retention, "_MOST_DIRECTIONS", 1)
    job = BRIEF | {"model_name": learned, "data_path": write_corpus(tmp_path / "de.tsv", ROWS[:8]), "lr": 0}
    del job["prompt_type"]
    xconst("finetune", **job | {"max_train_step": 1, "run_validation": False}, output_dir=tmp_path / "run")
    assert ModelSource.find(tmp_path / "run").prompt_type == "t-dec"
    said = capsys.readouterr().err
    assert "the check takes 1 directions at most: en-de." in said and "for lack of" not in said
