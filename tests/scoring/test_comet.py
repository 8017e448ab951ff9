import csv
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import fmean

import psutil
import pytest

from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.comet.checkpoint import find_checkpoint
from llama_recipes_ext.scoring.metrics.comet.metric import Comet
from llama_recipes_ext.scoring.scorer import Scorer
from tests.chat_server import chat_server, completion
from tests.support import refusal, xconst

EN_DE, EN_FR = Direction("en", "de"), Direction("en", "fr")


@pytest.fixture
def settings_for(comet_python, tiny_comet):
    def settings(model):
        flags = {"comet_python": comet_python, "comet_model": str(tiny_comet / model), "comet_batch_size": 5}
        return ScoringSettings(testset="sample", metrics=("comet",), **flags)

    return settings


@pytest.fixture
def expected(tiny_comet):
    return json.loads((tiny_comet / "expected.json").read_text())


def workers():
    children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in children if "comet/worker.py" in " ".join(child.cmdline())]


@pytest.mark.parametrize("kind", ["regression", "unified"])
def test_segment_scores_equal_comets_own_predict(kind, settings_for, expected, monkeypatch):
    for name, value in {"RANK": "1", "WORLD_SIZE": "8", "SLURM_NTASKS": "8"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("llama_recipes_ext.scoring.metrics.comet.model.REQUEST_SEGMENTS", 7)
    triples = [tuple(triple) for triple in expected["triples"]]
    with closing(ScoreCache()) as store, closing(Comet(settings_for(kind), store)) as comet:
        found = comet.model.judge(triples)
    assert max(expected[kind]) - min(expected[kind]) > 1e-4
    assert [found[triple].score for triple in triples] == pytest.approx(expected[kind], abs=1e-6)


def test_the_encoder_is_the_one_that_hparams_yaml_names(settings_for, expected):
    triples = [tuple(triple) for triple in expected["triples"]]
    with closing(ScoreCache()) as store, closing(Comet(settings_for("moved-encoder"), store)) as comet:
        assert comet.model.judge(triples)[triples[0]].score == pytest.approx(expected["unified"][0], abs=1e-6)


def test_one_worker_scores_all_directions_and_a_rerun_needs_none(settings_for, expected, testset, sentences, tmp_path):
    model = shutil.copytree(settings_for("regression").comet_model, tmp_path / "model")
    hypotheses = {EN_DE: sentences["en"], EN_FR: sentences["fr"]}
    with Scorer(settings_for(model)) as scorer:
        [worker] = workers()
        first = scorer.report(testset, hypotheses, pivoted={EN_DE: sentences["fr"]})
        assert workers() == [worker]
    assert workers() == []
    assert first.directions[EN_DE]["comet"] == pytest.approx(100 * fmean(expected["regression"][:4]), abs=1e-4)
    assert first.pivoted[EN_DE]["comet"] == pytest.approx(100 * fmean(expected["regression"][4:8]), abs=1e-4)
    assert first.directions[EN_DE]["copy"] == 100

    with Scorer(settings_for(model)) as scorer:
        assert scorer.report(testset, hypotheses).directions == first.directions
        assert workers() == []

    # Another model in the same place: its scores are new ones.
    shutil.copytree(settings_for("referenceless").comet_model, model, dirs_exist_ok=True)
    with Scorer(settings_for(model)) as scorer:
        second = scorer.report(testset, hypotheses)
    assert second.directions[EN_DE]["comet"] == pytest.approx(100 * fmean(expected["referenceless"][:4]), abs=1e-4)
    assert second.signatures["comet"] != first.signatures["comet"]


@pytest.mark.parametrize(
    ("model", "cause"), [("with-objects", "holds fractions.Fraction"), ("headless", "not in the checkpoint")]
)
def test_a_bad_checkpoint_is_refused_at_construction(model, cause, settings_for, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(XConstError, match=cause):
        Scorer(settings_for(model))
    assert workers() == []


def test_several_models_in_one_report_and_without_references(settings_for, expected, sentences, tmp_path, capsys):
    sources, hypotheses, references = (tmp_path / name for name in ("source.en", "output.de", "wanted.de"))
    for path, texts in zip((sources, hypotheses, references), zip(*expected["triples"][:12], strict=True), strict=True):
        path.write_text("\n".join(texts), encoding="utf-8")
    models = {name: settings_for(name).comet_model for name in ("regression", "referenceless", "spans")}
    flags = {"hypotheses": hypotheses, "sources": sources, "comet_python": settings_for("").comet_python}
    flags |= {"kiwi_model": models["referenceless"], "xcomet_model": models["spans"]}

    def average(**more):
        xconst("score", **flags, **more, output_dir=tmp_path / "scores")
        return json.loads((tmp_path / "scores/scores.json").read_text())["average"]

    def mean(name):
        return pytest.approx(100 * fmean(expected[name][:12]), abs=1e-4)

    found = average(references=references, comet_model=models["regression"])
    assert [found[name] for name in ("comet", "kiwi", "xcomet")] == [*map(mean, models)]
    grave = [any(span["severity"] != "minor" for span in spans) for spans in expected["errors"][:12]]
    assert found["major_errors"] == pytest.approx(100 * fmean(grave)) and any(grave)
    found = average()
    assert found.keys() == {"kiwi", "xcomet", "major_errors", "copy"}
    assert [found["kiwi"], found["xcomet"]] == [mean("referenceless"), mean("spans-alone")]
    assert "needs references" in refusal(capsys, "score", **flags, comet_model=models["regression"])
    assert "needs --references" in refusal(capsys, "score", **flags, metrics="bleu")


def test_a_review_is_ranked_by_a_reference_free_model(settings_for, expected, tmp_path):
    answers = {source: text for source, text, _ in expected["triples"][4:8]}
    (tmp_path / "in.txt").write_text("\n".join(answers), encoding="utf-8")
    settings = settings_for("spans")
    flags = {"src": "en", "tgt": "fr", "input": tmp_path / "in.txt", "review": tmp_path / "review.tsv", "model": "any"}
    with chat_server(lambda call: completion(answers[call.source])) as server:
        judge = {"review_model": settings.comet_model, "comet_python": settings.comet_python}
        xconst("translate", **flags, **judge, endpoint=server.url)
    with (tmp_path / "review.tsv").open(encoding="utf-8-sig") as sheet:
        rows = list(csv.DictReader(sheet, dialect="excel-tab"))
    ranked = sorted(zip(expected["spans-alone"][4:8], answers, strict=True))
    assert [(float(row["quality"]), row["source"]) for row in rows] == [(round(own, 3), text) for own, text in ranked]
    assert any(row["errors"] for row in rows)


def test_a_model_folder_is_checked_before_anything_loads(tmp_path):
    with pytest.raises(XConstError, match="neither a folder nor"):
        find_checkpoint(str(tmp_path / "typo"))
    with pytest.raises(XConstError, match=r"hparams\.yaml"):
        find_checkpoint(str(tmp_path))
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "model.ckpt").touch()
    (tmp_path / "hparams.yaml").write_text("pretrained_model: !!python/name:str")
    with pytest.raises(XConstError, match="not plain YAML"):
        find_checkpoint(str(tmp_path))


def test_a_hub_that_is_down_is_asked_once_and_its_password_is_not_shown(tmp_path):
    requests = []

    class Down(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Down) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        hub = {"HF_ENDPOINT": f"http://me:sesame@127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        hub |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"}
        code = (
            "from llama_recipes_ext.scoring.metrics.comet.checkpoint import *\n"
            "try: find_checkpoint('org/model')\nexcept XConstError as error: print(error)"
        )
        result = subprocess.run([sys.executable, "-c", code], env=os.environ | hub, capture_output=True, text=True)
        server.shutdown()
    assert [path for path in requests if "org/model" in path] == ["/api/models/org/model"]
    assert "HTTP 503" in result.stdout and "--comet_model" in result.stdout
    assert "sesame" not in result.stdout + result.stderr
