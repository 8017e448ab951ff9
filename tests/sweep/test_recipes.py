"""Every recipe that ships, on a tiny model."""

import json
import runpy
import sys

import pytest

from llama_recipes_ext.cli import main
from llama_recipes_ext.workflows.sweep.grid import cells_of, changes_in
from llama_recipes_ext.workflows.sweep.outcomes import Outcome
from llama_recipes_ext.workflows.sweep.recipe import read_recipe
from llama_recipes_ext.workflows.sweep.results import Published
from llama_recipes_ext.workflows.sweep.tables import tables_of
from tests.chat_server import chat_server, completion
from tests.seq2seq import nllb_tokenizer, save_seq2seq
from tests.support import ROOT, xconst

RECIPES = ROOT / "recipes/xconst"
LLM = "--model_name {model} --max_train_step 1"
SCRATCH = (
    "--architecture 1E1D --model_width 64 --max_train_step 1 --languages en,de,fr --pairs_per_step 8 "
    "--data_path opus28 multiway --specialize.targets de --specialize.max_train_step 1 --specialize.lr 1e-4 "
    "--specialize.validation_path outputs/study-data/validation.jsonl"
)
STUDY = f"{LLM} --mixed_precision false --dtype float32"
# Recipe: its flags, and a row that its tables must have.
TRIALS = {
    "prompts": (f"{LLM} --only LoRA,gpt-mt --choose.xconst_alpha 0.1,0.25", "LoRA gpt-mt"),
    "instructions": (f"{LLM} --only LoRA,diversified,Alpaca", "LoRA Alpaca"),
    "alpha": (f"{LLM} --only gpt-mt,0,0.1", "0.1"),
    "cs-de": (f"{LLM} --only t-enc,XConST --choose.xconst_alpha 0.1", "t-enc XConST"),
    "opus28": (f"{LLM} --only t-dec,XConST --languages en,de,es,ru", "t-dec XConST"),
    "two-stage": (SCRATCH, "two-stage"),
    "wmt21-europe": (f"{SCRATCH} --only 12E6D,many-to-many", "many-to-many"),
    "wmt21-asia": (f"{SCRATCH} --only 12E6D,many-to-many", "many-to-many"),
    "study-alpha": (f"{STUDY} --only 0", "0"),
    "study": (f"{STUDY} --only s-enc-t-enc", "s-enc-t-enc XConST"),
    "study-seeds": (f"{STUDY} --only XConST,42,1", "XConST"),
    "study-budget": (f"{STUDY} --only vanilla", "vanilla"),
    "study-two-stage": (f"{STUDY} --only many-to-many", "many-to-many"),
    "study-multiway": (f"{STUDY} --only gpt-mt,vanilla,multiway", "gpt-mt vanilla multiway"),
    "study-growth": (f"{STUDY} --only gpt-mt,XConST", "gpt-mt 1 XConST"),
    "study-distill": (f"{STUDY} --only teacher", "teacher"),
}


@pytest.fixture(scope="module")
def prepared(world):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["study_data.py", "--sentences", "8"])
        runpy.run_path(str(RECIPES / "study_data.py"), run_name="__main__")
    xconst("data multiway", data_path="opus28", output_dir="multiway")
    xconst("data multiway", data_path="outputs/study-data/train*.jsonl", output_dir="outputs/study-data/multiway")


def results(world, name):
    folder = max((world / "outputs/sweeps/results").glob(f"{name}-????????"), key=lambda path: path.stat().st_mtime)
    return folder, json.loads((folder / "results.json").read_text())["cells"]


def test_every_recipe_has_a_trial():
    assert {path.stem for path in RECIPES.glob("*.yaml") if "settings" not in path.stem} == {*TRIALS, "baselines"}


@pytest.mark.parametrize("name", TRIALS)
def test_a_recipe_runs(name, world, prepared, base_model, quick, capsys):
    main(["sweep", str(RECIPES / f"{name}.yaml"), "--dry_run"])
    assert "to do  xconst finetune" in capsys.readouterr().out
    words, row = TRIALS[name]
    main(["sweep", str(RECIPES / f"{name}.yaml"), *words.format(model=base_model).split(), *quick])
    printed = " ".join(capsys.readouterr().out.split())
    folder, cells = results(world, name)
    assert f" {row} " in printed and "published" not in printed
    assert all(cell["scores"] and cell["scores"][0]["directions"] for cell in cells)
    if name == "prompts":
        assert (folder / "figure-1/representations.png").exists() and "chosen by chrf on flores-dev" in printed
    if name == "alpha":
        assert (folder / "figure-4.png").read_bytes().startswith(b"\x89PNG")
    if name == "cs-de":
        assert {"cs-de", "de-cs"} <= set(cells[0]["scores"][0]["groups"]["supervised"])
    if name == "two-stage":
        assert [len(cell["scores"]) for cell in cells] == [2, 1, 2, 1, 1]


def test_outside_systems(world, base_model, tmp_path, capsys):
    save_seq2seq(tmp_path / "nllb", nllb_tokenizer())
    adapter = {"model_name": base_model, "output_dir": tmp_path / "alma", "use_peft": True, "max_train_step": 1}
    xconst("finetune", **adapter)
    (tmp_path / "alma/xconst_run.json").unlink()
    with chat_server(lambda call: completion(call.source)) as server:
        words = f"""--only GPT-4-Turbo,NLLB-54.5B,ALMA-13B-LoRA --limit 1 --metrics bleu --max_new_tokens 3
            --GPT-4-Turbo:endpoint {server.url} --NLLB-54.5B:model {tmp_path / "nllb"}
            --ALMA-13B-LoRA:model {tmp_path / "alma"} --ALMA-13B-LoRA:base_model {base_model}"""
        main(["sweep", str(RECIPES / "baselines.yaml"), *words.split()])
        assert len(server.calls) == 20
    assert [len(cell["scores"][0]["directions"]) for cell in results(world, "baselines")[1]] == [20, 20, 20]


@pytest.mark.parametrize(
    ("name", "title", "row", "figure"),
    [
        ("prompts", "Table 2", ["full", "s-enc-t-enc"], "2.4 / 58.7"),
        ("prompts", "Table 3", ["LoRA", "s-enc-t-dec"], "87.22"),
        ("prompts", "Table 5", ["LoRA", "gpt-mt"], "23.9 / 86.7"),
        ("prompts", "model=13B, tuning=LoRA, prompt_type=gpt-mt, method=vanilla", ["de"], "1.9 / 48.7"),
        ("instructions", "Table 4", ["7B", "LoRA", "Alpaca"], "17.4 / 78.9"),
        ("baselines", "Table 6", ["ALMA-13B-LoRA"], "14.8 / 69.8"),
        ("cs-de", "Table 7", ["t-dec", "vanilla"], "16.9 / 73.4"),
        ("opus28", "Table 8", ["s-enc-t-enc", "vanilla"], "3.32 / 58.4"),
    ],
)
def test_the_papers_figure_stands_beside_ours(name, title, row, figure):
    recipe = read_recipe(RECIPES / f"{name}.yaml")
    scores = {"bleu": 1.0, "comet": 1.0, "off_target": 1.0}
    groups = {"supervised": ["en-de"], "zero_shot": ["de-ru"]}
    report = {"groups": groups, "directions": dict.fromkeys(["en-de", "de-ru"], scores), "average": scores}
    outcomes = [Outcome(cell, [report]) for cell in cells_of(recipe, changes_in([]), [])]
    tables = [
        table
        for spec in recipe.tables
        for table in tables_of(
            spec,
            [each for each in outcomes if set(spec.only) <= set(each.cell.labels.values())],
            Published(recipe.published, list(recipe.grid), changed=()),
        )
    ]
    found = next(each for table in tables if title in table.title for each in table.rows if each[: len(row)] == row)
    assert any(text.startswith("1.0") and text.endswith(f"(published {figure})") for text in found)
