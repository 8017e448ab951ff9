import json

import numpy as np
import pytest
import transformers
from sklearn.neighbors import NearestNeighbors

from llama_recipes_ext.cli import main
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.translator.engine import Engine
from llama_recipes_ext.workflows.visualize.density import density_figure
from llama_recipes_ext.workflows.visualize.retrieval import retrieval_accuracy
from tests.analysis.systems import CODES, ROWS
from tests.modeling.test_representations import plain_states
from tests.support import flags, write_corpus


def visualize(*models, output_dir, **values):
    values = {"languages": ",".join(CODES), "tgt": "fr", "device": "cpu"} | values
    main(["visualize", *map(str, models), *flags(output_dir=output_dir, **values)])
    return json.loads((output_dir / "retrieval.json").read_bytes())


def nearest_is_right(queries, candidates):
    nearest = NearestNeighbors(n_neighbors=1, metric="cosine").fit(candidates).kneighbors(queries)[1][:, 0]
    return 100 * np.mean(nearest == np.arange(len(queries)))


def test_retrieval_is_by_cosine_and_has_a_direction(monkeypatch):
    monkeypatch.setattr("llama_recipes_ext.workflows.visualize.retrieval._COSINES_AT_ONCE", 7 * 50)
    chance = np.random.default_rng(0)
    vectors = (chance.normal(size=(50, 8)) + chance.normal(size=(2, 50, 8)) * 0.7) * chance.uniform(1, 9, (2, 50, 1))
    found = retrieval_accuracy(vectors, ["de", "fr"])
    assert found[Direction("de", "fr")] == nearest_is_right(*vectors)
    assert found[Direction("fr", "de")] == nearest_is_right(*vectors[::-1]) != nearest_is_right(*vectors)
    assert set(retrieval_accuracy(np.ones((2, 50, 8)), ["de", "fr"]).values()) == {2}


def test_each_run_is_read_in_its_own_template_and_a_redraw_loads_no_model(
    base_model, trained_run, testset, tmp_path, monkeypatch, capsys
):
    options = {"testset": testset, "limit": 12, "labels": "base,$\\unknown$"}
    result = visualize(base_model, trained_run, output_dir=tmp_path / "first", **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(trained_run)
    model = transformers.AutoModelForCausalLM.from_pretrained(trained_run)
    prompts = {code: tokenizer([f"{row[code]}\nFrench:" for row in ROWS[:12]]).input_ids for code in CODES}
    states = {code: plain_states(model, each) for code, each in prompts.items()}
    expected = {f"{a}-{b}": nearest_is_right(states[a], states[b]) for a in CODES for b in CODES if a != b}
    run = result["models"]["$\\unknown$"]
    assert run["pairs"] == pytest.approx(expected) and result["models"]["base"]["prompt_type"] == "gpt-mt"
    assert capsys.readouterr().out.split()[-1] == f"{np.mean([*expected.values()]):.1f}" == f"{run['accuracy']:.1f}"

    with monkeypatch.context() as patch:
        patch.delattr(Engine, "load")
        visualize(base_model, trained_run, output_dir=tmp_path / "redrawn", **options)
    monkeypatch.setenv("XCONST_CACHE", str(tmp_path / "empty"))
    visualize(base_model, trained_run, output_dir=tmp_path / "afresh", **options)
    for name, start in {"representations.png": b"\x89PNG", "representations.pdf": b"%PDF"}.items():
        (content,) = {(tmp_path / folder / name).read_bytes() for folder in ("first", "redrawn", "afresh")}
        assert content.startswith(start)


def test_rows_with_a_gap_or_a_repeat_are_left_out(base_model, tmp_path):
    rows = [ROWS[0], ROWS[1] | {"de": ""}, ROWS[2] | {"fr": ROWS[0]["fr"]}, ROWS[3], ROWS[3]]
    testset = write_corpus(tmp_path / "gaps.tsv", rows, CODES)
    assert visualize(base_model, testset=testset, output_dir=tmp_path)["sentences"] == 2


def test_others_files_and_unrelated_sentences_are_refused(base_model, testset, tmp_path, capsys):
    (tmp_path / "representations.pdf").write_text("mine")
    apart = write_corpus(tmp_path / "apart.tsv", [ROWS[0] | {"de": ""}, ROWS[1] | {"fr": ""}], CODES)
    for source, folder, words in [
        (testset, tmp_path, "not written by this command"),
        (apart, tmp_path / "new", "the same"),
    ]:
        with pytest.raises(SystemExit):
            visualize(base_model, testset=source, output_dir=folder)
        assert words in capsys.readouterr().err


def test_every_panel_draws_each_language_around_its_points_in_one_colour():
    points = np.random.default_rng(0).normal(size=(3, 60, 2)) + 20 * np.arange(3)[:, None, None]
    figure = density_figure({str(number): points for number in range(6)}, CODES, "fr", None)
    assert figure.axes[0].get_subplotspec().get_geometry()[:2] == (2, 3)
    colours = [line.get_color() for line in figure.legends[0].get_lines()]
    for axes in figure.axes:
        for contours, cloud, colour in zip(axes.collections[1::2], points, colours, strict=True):
            assert np.allclose(contours.get_edgecolor(), colour)
            assert contours.get_paths()[0].contains_points(cloud).mean() > 0.85
