"""Regions from training to scores. The sample's Spanish stands for both, with one word that tells them apart."""

import json
from pathlib import Path

import pytest
import transformers
from sacrebleu import CHRF

from llama_recipes_ext import Translator
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.cli import main
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.scoring import provenance
from llama_recipes_ext.translator.engine import Engine
from llama_recipes_ext.translator.guard.faults import fault
from llama_recipes_ext.translator.requests import Request, Translation
from llama_recipes_ext.workflows.sweep.cells import Cell, keyed
from tests import seq2seq
from tests.artifacts.conftest import DECODING, SMALL, TRAINING
from tests.stored import make_version1
from tests.support import SAMPLE, assert_same_run, flags, lines, refusal, save_tiny, write_corpus, xconst

ROWS = [row | {"es-ES": f"Vale, {row['es']}", "es-MX": f"Bueno, {row['es']}"} for row in SAMPLE]
BOTH, SCORING = ("en", "es-ES", "es-MX"), DECODING | {"metrics": "chrf"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regions")
    save_tiny(folder / "base", **SMALL)
    write_corpus(folder / "pairs.tsv", ROWS[:60], BOTH)
    write_corpus(folder / "test.tsv", ROWS[100:103], BOTH)
    write_corpus(folder / "mexico.tsv", ROWS[100:103], ("en", "es-MX"))
    for name, joined in (("run", False), ("plain", True)):
        data = write_corpus(folder / "plain.tsv", ROWS[:9], ("en", "es")) if joined else folder / "pairs.tsv"
        xconst("finetune", **TRAINING, model_name=folder / "base", data_path=data, output_dir=folder / name)
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def stored(path):
    return json.loads(Path(path).read_text())


def without_the_flag(settings):
    return {name: value for name, value in settings.items() if name != "join_regions"}


def asked(decoded):
    return {str(request.direction) for request in decoded}


def test_a_run_knows_its_regions_by_name(caplog):
    translator = Translator.load("run")
    source, engine = translator.source, Engine.load(translator.source, LoadSettings(), "cpu")
    assert source.run.directions == ["en-es_ES", "en-es_MX", "es_ES-en", "es_MX-en"]
    assert [source.language(text) for text in ("es-mx", "en-GB", "de-AT", "es")] == ["es_MX", "en", "de", "es_ES"]
    assert "es is taken as Spanish (Spain). This model knows es-ES, es-MX." in caplog.text
    assert ModelSource.find("plain").language("es-MX") == ModelSource.find("base").language("es-MX") == "es"
    (job,) = engine.jobs([Request("Hi.", Direction("en", "es_MX"))], DecodingSettings())
    assert transformers.AutoTokenizer.from_pretrained("run").decode(job.prompt).endswith("\nSpanish (Mexico):")


def test_the_guard_checks_the_language_and_not_the_region():
    translator = Translator.load("run")
    check, row = translator.guard.check, ROWS[5]
    assert check.rivals == 1
    for code in ("es_ES", "es_MX"):
        assert [fault(row["en"], row[other], code, check) for other in BOTH[1:]] == [None, None]
        assert fault(row["es"], ROWS[6]["en"], code, check) == "off-target"
    request = Request("Hi.", Direction("en", "es_MX"), steered=True)
    (job,) = Engine.load(translator.source, LoadSettings(), "cpu").jobs([request], DecodingSettings())
    assert job.steering.pull is not None


def test_each_region_is_asked_for_and_scored_against_its_own_references(decoded, tmp_path):
    xconst("evaluate", model="run", testset="test.tsv", directions="en-es", output_dir=tmp_path / "a", **SCORING)
    scores = stored(tmp_path / "a/scores.json")
    assert (
        asked(decoded) == scores["directions"].keys() == set(scores["groups"]["supervised"]) == {"en-es_ES", "en-es_MX"}
    )
    for code in ("es_ES", "es_MX"):
        references = [row[code.replace("_", "-")] for row in ROWS[100:103]]
        expected = CHRF().corpus_score(lines(tmp_path / f"a/test.en-{code}.{code}"), [references]).score
        assert scores["directions"][f"en-{code}"]["chrf"] == pytest.approx(expected, abs=0.01)
    xconst("score", hypotheses=tmp_path / "a", testset="test.tsv", metrics="chrf", output_dir=tmp_path / "again")
    assert stored(tmp_path / "again/scores.json") == scores

    decoded.clear()
    xconst("evaluate", model="plain", testset="test.tsv", directions="en-es", output_dir=tmp_path / "b", **SCORING)
    assert asked(decoded) == {"en-es"} and stored(tmp_path / "b/scores.json")["groups"] == scores["groups"]
    main(["compare", str(tmp_path / "a"), str(tmp_path / "b"), "--output_dir", str(tmp_path / "compared")])
    assert "Spanish (Mexico)" in next((tmp_path / "compared").glob("*.html")).read_text()


def test_a_test_set_of_one_region_asks_for_that_region(decoded, tmp_path, capsys):
    job = SCORING | {"model": "run", "testset": "mexico.tsv", "output_dir": tmp_path}
    assert "has no en-es_ES" in refusal(capsys, "evaluate", **job, directions="en-es_ES")
    xconst("evaluate", **job)
    assert asked(decoded) == {"en-es_MX", "es_MX-en"}
    assert stored(tmp_path / "scores.json")["groups"]["supervised"] == ["en-es", "es-en"]


def test_an_evaluation_from_before_the_flag_scores_and_is_repeated_in_its_place(monkeypatch, tmp_path):
    job = SCORING | {"model": "plain", "testset": "test.tsv", "directions": "en-es", "output_dir": tmp_path / "old"}
    recorded = provenance.provenance
    with monkeypatch.context() as then:
        then.setattr(provenance, "provenance", lambda settings: without_the_flag(recorded(settings)))
        xconst("evaluate", **job, join_regions=True)
    xconst("score", hypotheses=tmp_path / "old", testset="test.tsv", metrics="chrf", output_dir=tmp_path / "again")
    assert stored(tmp_path / "again/scores.json") == stored(tmp_path / "old/scores.json")
    xconst("evaluate", **job)
    assert sorted(path.suffix for path in (tmp_path / "old").glob("test.*")) == [".es_ES", ".es_MX"]


def test_translations_are_never_scored_against_another_region(write, tmp_path, capsys):
    text = "".join(f"{row['es-MX']}\n" for row in ROWS[100:103])
    plain = write("plain/test.en-es.es", text).parent
    assert "en-es_ES and en-es_MX" in refusal(capsys, "score", hypotheses=plain, testset="test.tsv", metrics="chrf")
    write("both/test.en-es_ES.es_ES", text)
    both = write("both/test.en-es-MX.es-MX", text).parent
    xconst("score", hypotheses=both, testset="mexico.tsv", metrics="chrf", output_dir=tmp_path / "scores")
    scores = stored(tmp_path / "scores/scores.json")["directions"]
    assert {name: each["chrf"] for name, each in scores.items()} == {"en-es_MX": 100}


@pytest.mark.parametrize("general", ["run", "plain"])
def test_a_region_has_a_specialist_of_its_own(general, decoded, tmp_path):
    data = {"data_path": "pairs.tsv", "validation_path": "test.tsv", "output_dir": tmp_path}
    xconst("specialize", **TRAINING | data, model=general, targets="es-MX")
    translator = Translator.load(tmp_path)
    (specialist,) = translator.source.specialists.items()
    assert specialist[0] == translator.source.language("es-MX") == "es_MX"
    assert specialist[1].run.data["pairs"] == 60 and specialist[1].run.data["validation_pairs"] == 3
    assert translator.source.language("es-ES") == {"run": "es_ES", "plain": "es"}[general]


def test_validation_data_takes_the_codes_of_the_training_data(decoded, tmp_path):
    data = {"data_path": "plain.tsv", "validation_path": "test.tsv", "validation_samples": 12}
    xconst("finetune", **TRAINING | data, model_name="base", output_dir=tmp_path)
    assert asked(decoded) == {"en-es", "es-en"}


def test_encoder_decoders_need_a_token_for_each_region(tmp_path, capsys):
    job = TRAINING | {"data_path": "pairs.tsv", "context_length": 256, "output_dir": tmp_path / "run"}
    seq2seq.save_seq2seq(tmp_path / "four", seq2seq.own_tokenizer())
    assert "one token for es_ES and es_MX" in refusal(capsys, "finetune", **job, model_name=tmp_path / "four")
    xconst("finetune", **job, architecture="2E1D", model_width=64, vocab_size=384)
    vocabulary = transformers.AutoTokenizer.from_pretrained(tmp_path / "run").get_vocab()
    assert {token for token in vocabulary if token.startswith("<2")} == {"<2en>", "<2es_ES>", "<2es_MX>"}
    engine = Engine.load(ModelSource.find(tmp_path / "run"), LoadSettings(), "cpu")
    (job,) = engine.jobs([Request("Hi.", Direction("en", "es_MX"))], DecodingSettings())
    assert job.prompt[-2] == vocabulary["<2es_MX>"]


def test_an_export_keeps_its_regions(tmp_path):
    xconst("export", model="run", output_dir=tmp_path, check_sentences=1)
    assert ModelSource.find(tmp_path).language("es-MX") == "es_MX"
    card = (tmp_path / "README.md").read_text()
    assert "es-MX" in card.split("---")[1] and "tgt='Spanish (Spain)'" in card


@pytest.mark.parametrize(("teacher", "directions"), [("run", ["en-es_ES", "en-es_MX"]), ("plain", ["en-es"])])
def test_a_student_learns_the_regions_that_its_teacher_knows(teacher, directions, monkeypatch, tmp_path):
    spanish = {row["en"]: Translation(row["es"]) for row in ROWS}
    monkeypatch.setattr(Engine, "answer", lambda _, asked, settings: enumerate(spanish[each.text] for each in asked))
    job = {"model_name": "base", "data_path": "pairs.tsv", "directions": "en-es_ES,en-es_MX", "limit": 4}
    xconst(
        "distill", **TRAINING | job, model=teacher, lid_model=Path("run", runs.GUARD_IDENTIFIER), output_dir=tmp_path
    )
    assert ModelSource.find(tmp_path).run.directions == directions


def test_each_region_is_drawn_apart(tmp_path):
    main(["visualize", "run", *flags(testset="test.tsv", languages="en,es", tgt="en", output_dir=tmp_path)])
    assert stored(tmp_path / "retrieval.json")["languages"] == ["en", "es_ES", "es_MX"]


def test_a_recipes_patterns_cover_regions():
    written = {"languages": ["en,es-MX,es-ES,de-DE"], "finetune.directions": ["en-*", "es-*"]}
    (directions,) = (
        words for key, words in Cell({}, {}).changed(keyed(written)).values.items() if key.flag == "directions"
    )
    assert directions == ["en-es_MX", "en-es_ES", "en-de", "es_MX-en", "es_MX-de", "es_ES-en", "es_ES-de"]


def test_a_run_from_before_regions_were_kept_apart_resumes_with_them_joined(write, tmp_path, capsys):
    for name in BOTH[1:]:
        write_corpus(write(f"data/{name}.tsv", ""), ROWS[:6], ("en", name))
    job = make_version1.TRAINING | {"data_path": tmp_path / "data"}
    xconst("finetune", **job, use_peft=True, join_regions=True, output_dir=tmp_path / "unbroken")
    make_version1.kill_in_step_3(**job, join_regions=True, output_dir=tmp_path / "old")
    record = stored(tmp_path / "old" / runs.RECORD)
    record["settings"] = without_the_flag(record["settings"])
    (tmp_path / "old" / runs.RECORD).write_text(json.dumps(record))
    xconst("finetune", **job, use_peft=True, output_dir=tmp_path / "old")
    assert "Resuming after step 2" in capsys.readouterr().err
    assert_same_run(tmp_path / "old", tmp_path / "unbroken")
    assert ModelSource.find(tmp_path / "old").languages == {"en", "es"}
