"""`xconst evaluate`, the scripts in eval/, and the demo."""

import json
import shutil

import pytest
import sacrebleu

from llama_recipes_ext import Translator
from llama_recipes_ext.scoring.metrics.bleu import Bleu
from llama_recipes_ext.translator.pool import Pool
from tests.support import SAMPLE, finish, flags, launch, lines, refusal, save_tiny, write_corpus, xconst

ROWS = SAMPLE[58:63]  # the first two were trained on


@pytest.fixture
def command(trained_run, tmp_path):
    testset = write_corpus(tmp_path / "test.tsv", ROWS, ("en", "de", "fr"))
    paths = {"model": trained_run, "testset": testset, "output_dir": tmp_path / "scores"}
    return paths | {"metrics": "bleu,chrf", "max_new_tokens": 12, "devices": "cpu"}


def scores(folder):
    return json.loads((folder / "scores.json").read_text())


def test_translations_scores_groups_and_overlap(command, trained_run, capsys, tmp_path):
    xconst("evaluate", **command)
    folder, printed, translator = (
        command["output_dir"],
        capsys.readouterr().out,
        Translator.load(trained_run, device="cpu"),
    )
    german, report = [row["de"] for row in ROWS], scores(folder)
    for name, pivot in (("test.de-fr.fr", None), ("pivot/test.de-fr.fr", "en")):
        assert lines(folder / name) == translator.translate(
            german, "de", "fr", max_new_tokens=12, pivot=pivot, guard=False
        )
    chrf = sacrebleu.corpus_chrf(lines(folder / "test.de-en.en"), [[row["en"] for row in ROWS]]).score
    assert report["directions"]["de-en"]["chrf"] == pytest.approx(chrf, abs=0.01)
    # English-French is zero-shot here, since this run never saw French.
    supervised = [report["directions"][name]["chrf"] for name in ("de-en", "en-de")]
    assert report["averages"]["supervised"]["chrf"] == pytest.approx(sum(supervised) / 2, abs=0.01)
    assert set(json.loads((folder / "evaluation.json").read_text())["overlap"].values()) == {2}
    xconst("score", hypotheses=folder, testset=command["testset"], metrics="bleu,chrf", output_dir=tmp_path / "again")
    assert scores(tmp_path / "again") == report and capsys.readouterr().out == printed


def test_a_rerun_does_only_what_is_missing_or_stale(command, decoded, tmp_path, monkeypatch):
    command["model"] = shutil.copytree(command["model"], tmp_path / "run")

    def newly_decoded(**changes):
        decoded.clear()
        xconst("evaluate", **command | changes)
        return len(decoded)

    assert newly_decoded(directions="de-en") == 5
    assert newly_decoded(directions="de-en,en-de") == 5
    with monkeypatch.context() as patch:
        patch.delattr(Pool, "backend")
        assert newly_decoded(directions="de-en,en-de") == 0
    write_corpus(command["testset"], [*ROWS[:4], SAMPLE[99]])
    assert newly_decoded(directions="de-en,en-de") == 2
    assert newly_decoded(directions="de-en,en-de", beam_size=2) == 10
    save_tiny(command["model"], seed=1)
    assert newly_decoded(directions="de-en", overwrite=True) == 5
    assert not (command["output_dir"] / "test.en-de.de").exists()  # the other model's


def test_several_devices_give_what_one_does(command, tmp_path):
    xconst("evaluate", **command)
    xconst("evaluate", **command | {"devices": "cpu,cpu", "output_dir": tmp_path / "two"})
    assert scores(tmp_path / "two") == scores(command["output_dir"])


def test_missing_comet_is_said_before_decoding(command, decoded, capsys, monkeypatch):
    monkeypatch.delenv("XCONST_COMET_PYTHON", raising=False)
    assert "setup-comet" in refusal(capsys, "evaluate", **command | {"metrics": "bleu,comet"})
    assert not decoded


def test_other_peoples_translations_are_not_overwritten(command, capsys):
    command["output_dir"].mkdir()
    (command["output_dir"] / "test.de-en.en").write_text("mine\n")
    assert "not written by this command" in refusal(capsys, "evaluate", **command)


@pytest.mark.parametrize(("name", "direct", "pivoted"), [("wmt22", 8, 0), ("flores", 12, 12)])
def test_the_scripts_on_the_real_test_sets(trained_run, real_data, tmp_path, monkeypatch, name, direct, pivoted):
    monkeypatch.setenv("XCONST_DATA", str(real_data))
    options = flags(model=trained_run, limit=1, max_new_tokens=3, metrics="bleu", output_dir=tmp_path)
    finish(launch(0, *options, script=f"eval/{name}.py"))
    assert (len(scores(tmp_path)["directions"]), len(list(tmp_path.glob("pivot/*")))) == (direct, pivoted)


def test_the_demo_compares_two_runs_on_held_out_sentences(base_model, tmp_path, capsys):
    xconst("demo", model_name=base_model, output_dir=tmp_path, max_train_step=2, limit=1)
    printed = capsys.readouterr().out
    assert "alpha 0" in printed and "XConST 0.25" in printed and SAMPLE[0]["de"] in printed
    for run in ("alpha-0", "alpha-0.25"):
        record = json.loads((tmp_path / run / "evaluations/test/evaluation.json").read_text())
        assert len(record["trained"]) == 6 and set(record["overlap"].values()) == {0}


def test_a_missing_bleu_tokenizer_is_said_before_decoding(base_model, decoded, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)
    Bleu.formula.cache_clear()
    testset = write_corpus(tmp_path / "test.tsv", [{"en": "Yes.", "ja": "はい。"}], ("en", "ja"))
    job = {"model": base_model, "testset": testset, "output_dir": tmp_path / "out", "metrics": "bleu"}
    assert "ja-mecab tokenizer" in refusal(capsys, "evaluate", **job) and not decoded
