"""Moving a model or data changes nothing, and editing either is noticed."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub.errors import GatedRepoError

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.artifacts import digests
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.cli import main
from tests.artifacts.conftest import DECODING, SMALL, TRAINING
from tests.support import SAMPLE, flags, refusal, save_tiny, write_corpus, xconst

LORA = {"model_name": "base", "data_path": "pairs.tsv", "output_dir": "lora", "use_peft": True, **TRAINING}


def flip_a_bit(path):
    """In the last weight, and with the file's size and time as they were."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[-3] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_large_file_is_read_once_until_it_changes(tmp_path, monkeypatch):
    reads, read = [], digests._read
    monkeypatch.setattr(digests, "_read", lambda path: reads.append(path) or read(path))
    monkeypatch.setattr(digests, "SETTLING_SECONDS", 0)
    (tmp_path / "a").mkdir()
    (tmp_path / "a/weights").write_bytes(bytes(digests.LARGE))
    first = digests.file_digest(tmp_path / "a/weights")
    moved = (tmp_path / "a").rename(tmp_path / "b") / "weights"
    assert digests.file_digest(moved) == first and len(reads) == 1
    flip_a_bit(moved)
    assert digests.file_digest(moved) != first


def test_an_adapter_on_a_changed_base_is_refused(here, capsys):
    xconst("finetune", **LORA)
    shutil.copytree("base", "original")
    flip_a_bit(Path("base/model.safetensors"))
    with pytest.raises(XConstError, match="is not the model that the adapter"):
        Translator.load("lora")
    assert "is not the model" in refusal(capsys, "export", model="lora", output_dir="export")
    further = LORA | {"output_dir": "further", "from_peft_checkpoint": "lora"}
    assert "is not the model" in refusal(capsys, "finetune", **further)
    assert ModelSource.find("lora", "original").base.folder == Path("original")


def test_moving_a_whole_project_changes_nothing(here, decoded, capsys, tmp_path_factory, monkeypatch):
    evaluate = {"model": "lora", "testset": "test.tsv", "metrics": "chrf", **DECODING}
    xconst("finetune", **LORA)
    xconst("evaluate", **evaluate)
    moved = shutil.copytree(here, tmp_path_factory.mktemp("moved") / "project", copy_function=shutil.copyfile)
    shutil.rmtree("base")
    monkeypatch.chdir(moved)
    decoded.clear()
    xconst("finetune", **LORA)
    xconst("evaluate", **evaluate)
    assert not decoded and "already finished" in capsys.readouterr().err
    assert [path.name for path in Path("lora/evaluations").iterdir()] == ["test.tsv"]


def test_adapters_follow_a_base_that_moves(here, tmp_path_factory):
    xconst("finetune", **LORA)
    Path("base").rename("base2")
    xconst("finetune", **LORA | {"model_name": "base2"})
    xconst("specialize", model="lora", validation_path="test.tsv", targets="de", lr=0.01, output_dir="routed")
    moved = here.rename(tmp_path_factory.mktemp("moved") / "project")
    routed = ModelSource.find(moved / "routed")
    assert {member.base.folder for member in (routed.general, *routed.specialists.values())} == {moved / "base2"}


def test_a_change_of_letter_case_alone_is_other_data(here, capsys):
    Path("pairs.tsv").write_text("en\tde\nq x\ty z\n")
    xconst("finetune", **LORA)
    Path("pairs.tsv").write_text("en\tde\nQ x\ty z\n")
    assert "tokens have changed" in refusal(capsys, "finetune", **LORA)


def test_score_refuses_an_evaluation_whose_test_set_was_edited(here, capsys):
    xconst("evaluate", model="base", testset="test.tsv", metrics="chrf", **DECODING, output_dir="t")
    xconst("score", hypotheses="t", testset=shutil.copy("test.tsv", "moved.tsv"), metrics="chrf", limit=2)
    write_corpus(Path("test.tsv"), [*SAMPLE[20:22], SAMPLE[0]], ("en", "de", "fr"))
    assert "does not hold those" in refusal(capsys, "score", hypotheses="t", testset="test.tsv", metrics="chrf")


def test_a_sweeps_folders_follow_the_content_of_its_inputs(here, capsys):
    def folder(**changes):
        given = {"model_name": "base", "data_path": "corpus", "testset": "test.tsv"} | changes
        main(["sweep", "recipe.yaml", "--dry_run", *flags(**given)])
        return capsys.readouterr().out.split("--output_dir ")[1].split()[0][-8:]

    Path("recipe.yaml").write_text("title: One cell\n")
    for name in ("corpus", "elsewhere"):
        Path(name).mkdir()
    Path("corpus/linked").symlink_to(here / "elsewhere")
    (data := Path("elsewhere/a.en-de.tsv")).write_text("One\tEins\n")
    first = folder()
    assert folder(model_name=shutil.copytree("base", "b"), data_path=shutil.copytree("corpus", "c")) == first
    data.write_text("One\tEins\nTwo\tZwei\n")
    grown = folder()
    data.rename("elsewhere/a.de-en.tsv")
    assert len({first, grown, folder()}) == 3


@pytest.fixture
def hub(here, monkeypatch):
    """The real library, offline, on a cache that holds two commits of owner/model."""
    repository = here / "hub/models--owner--model"
    commits = ["a" * 40, "b" * 40]
    for seed, commit in enumerate(commits):
        save_tiny(repository / "snapshots" / commit, seed=seed, **SMALL)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commits[0])
    (repository / "refs/v1").write_text(commits[0])
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(here / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return SimpleNamespace(commits=commits, push=lambda: (repository / "refs/main").write_text(commits[1]))


def test_a_hub_model_is_pinned_to_its_commit(hub, capsys):
    def embeddings(model, **options):
        return Translator.load(model, **options).backend.decoder.model.embeddings

    job = LORA | {"model_name": "owner/model"}
    xconst("finetune", **job)
    assert json.loads(Path("lora/adapter_config.json").read_text())["revision"] == hub.commits[0]
    hub.push()
    assert embeddings("lora").equal(embeddings("base")) and embeddings("owner/model@v1").equal(embeddings("base"))
    assert not embeddings("owner/model").equal(embeddings("base"))
    assert embeddings("lora", base_model="base").equal(embeddings("base"))  # a local copy of that commit
    with pytest.raises(XConstError, match="is not the model"):
        Translator.load("lora", base_model="owner/model@main")
    xconst("finetune", **job)
    assert "already finished" in capsys.readouterr().err


def test_a_gated_model_says_how_to_log_in(monkeypatch):
    def refuse(*_, **__):
        response = SimpleNamespace(status_code=401, headers={}, request=None)
        raise GatedRepoError("401 Client Error.\n\nCannot access gated repo.", response=response)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(XConstError, match=r"401 Client Error.*hf auth login"):
        ModelSource.find("owner/gated")
