import json
import re
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.config.analysis import default_labels
from llama_recipes_ext.scoring.metrics.comet.metric import Comet
from llama_recipes_ext.scoring.metrics.registry import KINDS
from tests.analysis import systems
from tests.analysis.systems import CODES, ROWS, noisy, record, write_system
from tests.support import ROOT, SAMPLE, write_corpus, xconst


@pytest.fixture
def compare(tmp_path):
    return partial(systems.compare, output_dir=tmp_path / "out")


@pytest.fixture
def refusal(compare, capsys):
    def refused(*folders, **values):
        with pytest.raises(SystemExit):
            compare(*folders, **values)
        return capsys.readouterr().err

    return refused


@pytest.fixture
def pair(tmp_path):
    return write_system(tmp_path / "a", 0.3, 1), write_system(tmp_path / "b", 0.27, 2)


def resamples(size, count=1000):
    return np.random.default_rng(12345).choice(size, (count, size))


def p_value(differences, observed):
    return (np.sum(abs(differences) - abs(differences).mean() > abs(observed)) + 1) / (len(differences) + 1)


def test_scores_intervals_and_p_values_equal_the_sacrebleu_command(pair, testset, tmp_path, compare, capsys):
    folders = [*pair, write_system(tmp_path / "c", 0.22, 3)]
    ours = compare(*folders, testset=testset, directions="de-fr")["directions"]["de-fr"]
    (tmp_path / "ref").write_text("".join(row["fr"] + "\n" for row in ROWS), encoding="utf-8")
    inputs = [folder / "test.de-fr.fr" for folder in folders]
    options = ["-m", "bleu", "chrf", "--paired-bs", "-f", "text", "-w", "3"]
    command = [sys.executable, "-m", "sacrebleu", tmp_path / "ref", "-i", *inputs, *options]
    theirs = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    expected = re.findall(r"([\d.]+) \([\d.]+ ± ([\d.]+)\)", theirs)
    found = [[ours[metric][system][key] for key in ("score", "ci")] for system in "abc" for metric in ("bleu", "chrf")]
    assert np.allclose(found, np.array(expected, float), atol=6e-4)
    p_values = [f"{ours[metric][system]['p_value']:.4f}" for system in "bc" for metric in ("bleu", "chrf")]
    assert p_values == re.findall(r"p = ([\d.]+)", theirs) and len(set(p_values)) == 4
    printed = capsys.readouterr().out
    assert all(p in printed for p in p_values)


@given(st.lists(st.tuples(*[st.text("ab c,汉", max_size=12)] * 2), min_size=1, max_size=6))
def test_each_segments_counts_are_sacrebleus(rows):
    hypotheses, references = zip(*rows, strict=True)
    for name, metric in {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF()}.items():
        counts = KINDS[name].count(hypotheses, [references], "de")
        assert counts.tolist() == metric._extract_corpus_statistics(hypotheses, [references])


def test_an_average_is_tested_on_the_same_resampled_sentences_in_every_direction(pair, testset, compare):
    average = compare(*pair, testset=testset, resamples=100, limit=8)["averages"]["zero_shot"]["chrf"]["b"]

    def difference(picks):
        def chrf(seed, loss, way):
            lines = noisy(way[3:], loss, f"{seed}{way}")
            return sacrebleu.corpus_chrf([lines[i] for i in picks], [[ROWS[i][way[3:]] for i in picks]]).score

        return np.mean([chrf(2, 0.27, way) - chrf(1, 0.3, way) for way in ("de-fr", "fr-de")])

    observed, resampled = difference(range(8)), np.array([difference(picks) for picks in resamples(8, 100)])
    assert average["difference"] == pytest.approx(observed)
    assert average["p_value"] == p_value(resampled, observed)
    assert average["difference_interval"] == pytest.approx(np.percentile(resampled, [2.5, 97.5]))


def test_off_target_output_is_tested_and_traced_to_its_language(testset, lid, tmp_path, compare):
    strays = [ROWS[0]["en"], ROWS[1]["en"], ROWS[2]["de"], "", *(row["fr"] for row in ROWS[4:])]
    folders = write_system(tmp_path / "a", 0, de_fr=strays), write_system(tmp_path / "b", 0)
    rows = compare(*folders, testset=testset, metrics="off_target", lid_model=lid)["directions"]
    assert rows["de-fr"]["off_target_languages"] == {"a": {"en": 2, "de": 1, "none": 1}, "b": {}}
    assert rows["de-fr"]["copy"]["a"]["score"] == pytest.approx(100 / 30)
    assert rows["de-fr"]["off_target"]["b"]["p_value"] == p_value((resamples(30) < 4).sum(axis=1), 4)
    assert rows["en-de"]["off_target"]["b"]["p_value"] == 1


def test_comet_resamples_its_segment_scores(pair, testset, compare, monkeypatch):
    class Lengths(Comet):
        def __init__(self, *_):
            self.model = SimpleNamespace(signature="lengths", close=tuple, judge=self.by_length)

        def by_length(self, triples):
            return {triple: SimpleNamespace(score=len(triple[1]) / 97) for triple in triples}

    monkeypatch.setitem(KINDS, "comet", Lengths)
    found = compare(*pair, testset=testset, metrics="comet")["directions"]["de-fr"]["comet"]["b"]
    a, b = (np.array([*map(len, noisy("fr", *each))]) / 0.97 for each in [(0.3, "1de-fr"), (0.27, "2de-fr")])
    assert found["score"] == pytest.approx(b.mean())
    assert found["p_value"] == p_value((b - a)[resamples(30)].mean(axis=1), (b - a).mean())


def test_a_system_does_not_differ_from_itself(pair, testset, compare):
    result = compare(pair[0], pair[0], testset=testset)
    assert {row["bleu"]["a (2)"]["p_value"] for row in result["averages"].values()} == {1}


def test_systems_are_cut_to_what_they_share_and_say_so(testset, tmp_path, compare):
    whole = record(write_system(tmp_path / "whole"), testset, trained=["en-de"])
    short = write_system(tmp_path / "short", directions=["en-de", "de-fr"], rows=ROWS[:7])
    write_system(whole / "pivot", directions=["de-fr"])
    result = compare(whole, record(short, testset, limit=7, trained=["en-de", "de-fr"]))
    assert {name: (row["group"], row["segments"]) for name, row in result["directions"].items()} == {
        "en-de": ("supervised", 7),
        "de-fr": ("zero_shot", 7),
    }
    assert result["averages"]["all"]["chrf"]["short"]["difference"] == 0 and not result["pivot"]
    for words in (
        "first 7 segments",
        "them: de-en, en-fr, fr-de, fr-en.",
        "Pivoted",
        "For short that differs in de-fr",
    ):
        assert words in " ".join(result["notes"])


def test_pivoted_translations_are_a_group_of_their_own(pair, testset, compare, tmp_path):
    for folder, loss in zip(pair, (0.5, 0), strict=True):
        write_system(folder / "pivot", loss, directions=["de-fr"])
    result = compare(*pair, testset=testset)
    assert result["pivot"]["de-fr"]["chrf"] == result["averages"]["pivot"]["chrf"]
    assert result["pivot"]["de-fr"]["chrf"]["b"]["score"] == 100 > result["directions"]["de-fr"]["chrf"]["b"]["score"]
    assert result["averages"]["all"]["segments"] == 6 * len(ROWS)
    assert "b − a, pivoted" in (tmp_path / "out/report.html").read_text("utf-8")


def test_other_sentences_are_refused_even_under_the_same_name(pair, testset, tmp_path, refusal):
    other = write_corpus(tmp_path / testset.name, SAMPLE[30:60], CODES)
    assert "does not hold those de-en sentences" in refusal(record(pair[0], testset), record(pair[1], other))


def test_a_folder_that_only_names_its_test_set_is_held_to_that_name(pair, testset, tmp_path, compare, refusal):
    for folder in pair:
        (folder / "evaluation.json").write_text(json.dumps({"trained": ["de-fr"], "about": {"limit": 5}}))
        (folder / "scores.json").write_text(json.dumps({"testset": testset.name}))
    assert "Give --testset" in refusal(*pair)
    assert compare(*pair, testset=testset)["averages"]["supervised"]["segments"] == 5
    assert "was evaluated on sample.tsv" in refusal(*pair, testset=write_corpus(tmp_path / "dev.tsv", ROWS, CODES))


def test_faults_are_named_and_nothing_of_others_is_overwritten(pair, testset, tmp_path, refusal):
    assert "at least two" in refusal(pair[0])
    assert "2 different names" in refusal(*pair, labels="x,x")
    assert "There is no folder" in refusal(pair[0], tmp_path / "nowhere")
    assert "neither translations" in refusal(pair[0], tmp_path)
    assert "has 3 lines" in refusal(pair[0], write_system(tmp_path / "c", rows=ROWS[:3]), testset=testset)
    assert "in common" in refusal(pair[0], write_system(tmp_path / "d", directions=["de-es"]), testset=testset)
    (tmp_path / "report.html").write_text("mine")
    assert "not written by this command" in refusal(*pair, testset=testset, output_dir=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_runs_are_compared_on_every_test_set_that_all_have(tmp_path, compare, refusal):
    def evaluate(run, name, code):
        testset = write_corpus(tmp_path / name, ROWS, ("en", code))
        record(write_system(tmp_path / run / "evaluations" / name, directions=[f"en-{code}"]), testset)

    for run, code in [("a", "de"), ("a", "fr"), ("a", "es"), ("b", "de"), ("b", "fr")]:
        evaluate(run, f"{code}.tsv", code)
    runs = tmp_path / "a", tmp_path / "b"
    assert list(compare(*runs)["directions"]) == ["en-de", "en-fr"]
    assert list(compare(*runs, testset=tmp_path / "fr.tsv")["directions"]) == ["en-fr"]
    assert "b has de.tsv, fr.tsv" in refusal(*runs, testset=tmp_path / "es.tsv")
    for run in "ab":
        evaluate(run, "again.tsv", "de")
    assert "Choose one with --testset" in refusal(*runs)


def test_real_evaluations_need_no_flags_and_no_torch(base_model, testset, lid, tmp_path, monkeypatch):
    monkeypatch.chdir(testset.parent)
    for beams in (1, 2):
        options = {"limit": 2, "max_new_tokens": 4, "metrics": "chrf,off_target", "lid_model": lid, "beam_size": beams}
        xconst("evaluate", model=base_model, testset=testset.name, output_dir=tmp_path / str(beams), **options)
    program = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from llama_recipes_ext.cli import main; "
    program += "main(['compare', '1', '2']); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    result = json.loads((tmp_path / "outputs/compare/comparison.json").read_bytes())
    for system in "12":
        for group, scores in json.loads((tmp_path / system / "scores.json").read_bytes())["averages"].items():
            assert {name: result["averages"][group][name][system]["score"] for name in scores} == pytest.approx(scores)


def test_labels_are_the_shortest_that_differ():
    assert default_labels(["x/a/evaluations/flores", "x/b/evaluations/flores"]) == ["a", "b"]
    assert default_labels(["a/evaluations/greedy", "a/evaluations/beams"]) == ["greedy", "beams"]
    assert default_labels(["x/1/run", "x/2/run"]) == ["1/run", "2/run"]
