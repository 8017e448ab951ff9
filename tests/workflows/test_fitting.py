"""Defaults that fit the corpus, and the trial that ends a run."""

import json
from dataclasses import replace

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.config.fitting import fitted_defaults, left_to_us
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.training import loop
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.requests import Translation
from llama_recipes_ext.workflows.finetune import planning
from llama_recipes_ext.workflows.finetune.trial import Trial
from llama_recipes_ext.workflows.sweep.steps import Step
from tests.support import SAMPLE, assert_same_run, flags, metrics, refusal, write_corpus, xconst

OWN = FinetuneSettings(data_path=("corpus",))


@pytest.fixture
def bare(job):
    """No tuning flags."""
    return {name: job[name] for name in ("model_name", "data_path", "output_dir")}


def record(job):
    return json.loads((job["output_dir"] / runs.RECORD).read_text())


def test_the_papers_run_and_models_from_scratch_are_not_fitted():
    assert fitted_defaults(FinetuneSettings(), 500, 4096) == {}
    assert fitted_defaults(OWN, 105_290, 4096) == {}
    assert fitted_defaults(replace(OWN, architecture="12E6D"), 500, 768) == {}


@given(st.integers(100, 99_999), st.sampled_from([576, 2048, 4096, 8192]), st.booleans())
def test_any_corpus_gets_enough_steps_and_pairs_to_judge_by(pairs, width, lora):
    fitted = fitted_defaults(replace(OWN, use_peft=lora), pairs, width)
    assert pairs * fitted["num_epochs"] / fitted["pairs_per_step"] >= 35
    assert 10 <= fitted["validation_pairs"] <= pairs / 10
    assert fitted["lr"] >= fitted_defaults(replace(OWN, use_peft=lora), pairs, 2 * width)["lr"] > 0


def test_an_adapters_rate_grows_with_the_step_and_least_for_a_wide_model():
    def rates(width):
        return [fitted_defaults(replace(OWN, use_peft=True), pairs, width)["lr"] for pairs in (2000, 20_000, 99_000)]

    assert rates(576) == [2e-3, 4e-3, 4.9e-3] and rates(4096) == [7.5e-4, 8.3e-4, 8.5e-4]


def test_a_flag_always_wins():
    fitted = fitted_defaults(OWN, 720, 576)
    assert set(left_to_us(replace(OWN, lr=1e-3), fitted)) == {"pairs_per_step", "num_epochs", "validation_pairs"}
    assert set(left_to_us(replace(OWN, batch_size_training=4), fitted)) == {"lr", "lr_schedule"}
    given = replace(OWN, num_epochs=1, lr_schedule="constant", run_validation=False)
    assert set(left_to_us(given, fitted)) == {"pairs_per_step", "lr"}


def test_the_choice_is_printed_used_and_can_be_given_as_flags(bare, tmp_path, capsys):
    xconst("finetune", **bare, use_peft=True)
    printed, rows = capsys.readouterr().err, metrics(bare["output_dir"])
    words = printed.partition("Fitted to this corpus and model: ")[2].splitlines()[0].split()
    chosen = dict(zip((name.removeprefix("--") for name in words[::2]), words[1::2], strict=True))
    assert rows[0]["pairs"] == int(chosen["pairs_per_step"]) and rows[-1]["epoch"] == int(chosen["num_epochs"]) > 1
    rates, peak = [row["lr"] for row in rows], len(rows) // 10
    assert rates[peak - 1] == pytest.approx(float(chosen["lr"])) and 0 < rates[-1] < rates[0]
    assert rates[:peak] == sorted(rates[:peak]) and rates[peak:] == sorted(rates[peak:], reverse=True)
    assert printed.count("\n  reference ") == 3 and "12 held-out pairs" in printed
    assert "warning: This model is not usable" in printed and "larger --model_name" in printed
    xconst("finetune", **bare, use_peft=True, **chosen)
    assert "already finished" in capsys.readouterr().err
    assert "--lr was" in refusal(capsys, "finetune", **bare, use_peft=True, lr=0.5)


@pytest.mark.parametrize("earlier", [{}, {"pairs_per_step": 40, "num_epochs": 2, "lr": 1e-3, "validation_pairs": 4}])
def test_a_run_resumes_under_the_defaults_that_it_began_with(bare, earlier, tmp_path, monkeypatch, capsys):
    def dying(settings, schedule, step):
        if step == 2:
            raise KeyboardInterrupt
        return rate(settings, schedule, step)

    bare |= {"data_path": write_corpus(tmp_path / "pairs.tsv", SAMPLE[:140]), "save_every": 1}
    rate = loop.learning_rate
    with monkeypatch.context() as patch:
        patch.setattr(planning, "fitted_defaults", lambda *_: earlier)
        xconst("finetune", **bare | {"output_dir": tmp_path / "unbroken"})
        patch.setattr(loop, "learning_rate", dying)
        with pytest.raises(SystemExit):
            xconst("finetune", **bare)
    xconst("finetune", **bare, overwrite=True)
    assert "Resuming after step 1" in capsys.readouterr().err
    assert metrics(bare["output_dir"])[0]["pairs"] == earlier.get("pairs_per_step", 256)
    assert_same_run(bare["output_dir"], tmp_path / "unbroken")
    assert Step("finetune", tuple(flags(**bare)), bare["output_dir"]).was_not_fitted == (not earlier)
    xconst("finetune", **bare, overwrite=True, max_train_step=1)
    assert record(bare)["settings"]["pairs_per_step"] == 8


def test_too_few_steps_are_named_as_the_cause(bare, capsys):
    xconst("finetune", **bare, pairs_per_step=256, validation_pairs=12)
    assert (
        "not usable: its translations run on. It took only 1 steps: lower --pairs_per_step" in capsys.readouterr().err
    )
    assert "leaves nothing" in refusal(capsys, "finetune", **bare, validation_pairs=120)


def test_the_verdict():
    def trial(outputs):
        return Trial.of(pairs, list(map(Translation, outputs)), Guard(None, None, steers=False))

    pairs = [Pair(Direction("en", "fr"), row["en"], row["fr"]) for row in SAMPLE[:20]]
    sources, references = [pair.source for pair in pairs], [pair.target for pair in pairs]
    good = trial([*references[:-1], "Bonjour."])
    assert good.failure is None and good.copy_chrf == sacrebleu.corpus_chrf(sources, [references]).score
    assert "run on" in trial([f"{text} French: " * 4 for text in references]).failure
    assert "copying" in trial(sources).failure
    assert "copies" in trial(references[:10] + sources[10:]).failure
