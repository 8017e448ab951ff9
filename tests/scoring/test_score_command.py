import json
import subprocess
import sys

import pytest
import sacrebleu

from llama_recipes_ext.cli import main
from llama_recipes_ext.documents.lines import read_lines


def write(path, lines, end="\n", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(line + end for line in lines).encode(encoding))


@pytest.fixture
def flags(tmp_path, sentences):
    for src, tgt in [("en", "de"), ("de", "fr")]:
        write(tmp_path / "set" / f"test.{src}-{tgt}.{src}", sentences[src])
        write(tmp_path / "set" / f"test.{src}-{tgt}.{tgt}", sentences[tgt])
        write(tmp_path / "hyp" / f"test.{src}-{tgt}.{tgt}", [*sentences[tgt][:2], *sentences[src][2:]])
    folders = {"--hypotheses": "hyp", "--testset": "set", "--output_dir": "out"}
    return ["score", "--metrics", "bleu,chrf", *(f"{flag}={tmp_path / name}" for flag, name in folders.items())]


@pytest.fixture
def run(flags, tmp_path):
    def run(*more):
        main([*flags, *more])
        return json.loads((tmp_path / "out" / "scores.json").read_text())

    return run


def refused(run, capsys, *more):
    with pytest.raises(SystemExit):
        run(*more)
    return capsys.readouterr().err


def test_alma_scores_its_published_bleu(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("XCONST_DATA", str(real_data))
    outputs = real_data / "outputs" / "ALMA-13B-LoRA"
    main(["score", f"--hypotheses={outputs}", "--testset=wmt22", "--metrics=bleu,chrf", f"--output_dir={tmp_path}"])
    scores = json.loads((tmp_path / "scores.json").read_text())
    into = {"en-cs": 32.47, "en-de": 31.49, "en-ru": 29.03, "en-zh": 39.87}
    out_of = {"cs-en": 45.36, "de-en": 31.26, "ru-en": 40.26, "zh-en": 25.48}
    assert {name: round(row["bleu"], 2) for name, row in scores["directions"].items()} == into | out_of
    assert round(scores["average"]["bleu"], 2) == 34.40
    hypotheses, references = (list(read_lines(path / "test.en-zh.zh")) for path in (outputs, real_data / "wmt22"))
    assert scores["directions"]["en-zh"]["chrf"] == sacrebleu.corpus_chrf(hypotheses, [references]).score
    assert "tok:zh" in scores["signatures"]["bleu"]["en-zh"]


def test_scoring_never_imports_torch(flags, lid176):
    code = "import sys; from llama_recipes_ext.cli import main; main(); sys.exit('torch' in sys.modules)"
    command = [sys.executable, "-c", code, *flags, "--metrics=off_target", f"--lid_model={lid176}"]
    assert "Off-target %" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_an_evaluation_folder_brings_its_pivots_and_what_it_knew(run, tmp_path, sentences, capsys):
    write(tmp_path / "hyp" / "pivot" / "test.de-fr.fr", sentences["fr"])
    context = {"trained": ["de-fr"], "overlap": {"de-fr": 3}, "about": {"model": "my-run"}}
    (tmp_path / "hyp" / "evaluation.json").write_text(json.dumps(context))
    scores = run()
    assert scores["groups"] == {"supervised": ["de-fr"], "zero_shot": ["en-de"], "pivot": ["de-fr"]}
    assert scores["averages"]["pivot"]["bleu"] == pytest.approx(100)
    assert (scores["overlap"], scores["about"], scores["notes"]) == ({"de-fr": 3}, {"model": "my-run"}, [])
    assert "3 test segments are also in the training data" in capsys.readouterr().out

    (tmp_path / "hyp" / "evaluation.json").write_text('{"trained": 7}')
    assert "evaluation.json" in refused(run, capsys)


def test_a_file_as_windows_saves_it_scores_the_same(run, tmp_path):
    clean, path = run(), tmp_path / "hyp" / "test.de-fr.fr"
    write(path, [*path.read_text().splitlines(), "", " "], "\r\n", "utf-8-sig")
    assert run() == clean


def test_limit_takes_whole_files_and_short_ones(run, tmp_path, sentences, capsys):
    write(tmp_path / "hyp" / "test.de-fr.fr", sentences["fr"][:2])
    assert "test.de-fr.fr has 2 lines, but the test set has 4 segments" in refused(run, capsys)
    assert run("--limit=2")["average"]["bleu"] == pytest.approx(100)
    write(tmp_path / "hyp" / "test.de-fr.fr", ["Title", *sentences["fr"]])
    assert "has 5 lines" in refused(run, capsys)
    assert "has 5 lines" in refused(run, capsys, "--limit=100")


def test_directions_choose_files_and_must_be_translated(run, tmp_path, capsys):
    assert list(run("--directions=deu_Latn-fra_Latn")["directions"]) == ["de-fr"]
    (tmp_path / "hyp" / "test.de-fr.fr").unlink()
    assert "no de-fr translations" in refused(run, capsys, "--directions=de-fr,en-de")
    assert list(run()["directions"]) == ["en-de"]
    assert "nowhere is not a folder with translations" in refused(run, capsys, f"--hypotheses={tmp_path / 'nowhere'}")


def test_translations_of_another_test_set_are_passed_over(run, tmp_path, capsys):
    write(tmp_path / "other" / "test.cs-en.en", ["Good morning."])
    assert "has no cs-en" in refused(run, capsys, f"--hypotheses={tmp_path / 'other'}")
    write(tmp_path / "hyp" / "test.cs-en.en", ["Good morning."])
    assert list(run()["directions"]) == ["de-fr", "en-de"]
    assert "directions: cs-en" in capsys.readouterr().err
