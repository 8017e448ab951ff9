"""chrF++, spBLEU and TER against the sacrebleu command; markup and terms; and scoring single files."""

import io
import json
import os
import subprocess
import sys

import pytest
import sentencepiece

from tests.support import SAMPLE, flags, refusal, xconst


def written(folder, **texts):
    for name, lines in texts.items():
        (folder / name.replace("_", ".")).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def scored(folder, **options):
    xconst("score", **options, output_dir=folder / "scores")
    return json.loads((folder / "scores/scores.json").read_text())


@pytest.mark.parametrize("references", [["one.de"], ["one.de", "two.de"]])
def test_scores_and_signatures_equal_the_sacrebleu_command(references, tmp_path):
    german = [row["de"] for row in SAMPLE[:30]]
    output = [" ".join(text.split()[::-1] if number % 3 else text.split()[1:]) for number, text in enumerate(german)]
    written(
        tmp_path, out_de=output, one_de=german, two_de=[text.rpartition(" ")[0] for text in output[:20]] + german[:10]
    )
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(german), model_writer=model, vocab_size=90, minloglevel=2
    )
    (tmp_path / "models").mkdir()
    (tmp_path / "models/flores200sacrebleuspm").write_bytes(model.getvalue())

    def run(*words):
        options = {"cwd": tmp_path, "env": os.environ | {"SACREBLEU": str(tmp_path)}, "capture_output": True}
        return subprocess.run([sys.executable, "-m", *words], check=True, **options).stdout

    ours = flags(hypotheses="out.de", references=",".join(references), directions="en-de", output_dir="scores")
    run("llama_recipes_ext", "score", *ours, "--metrics", "bleu,chrf,ter,spbleu,chrf++")
    report = json.loads((tmp_path / "scores/scores.json").read_text())
    theirs = ["sacrebleu", *references, "-i", "out.de", "-w", "8", "-m", "bleu", "chrf"]
    expected = json.loads(run(*theirs, "ter")) + json.loads(run(*theirs, "-tok", "flores200", "--chrf-word-order", "2"))
    for name, row in zip(["bleu", "chrf", "ter", "spbleu", "chrf++"], expected, strict=True):
        assert report["average"][name] == pytest.approx(row["score"], abs=1e-7) and 0 < row["score"] < 100
        assert report["signatures"][name]["en-de"] == row["signature"]


def test_ter_cuts_chinese_into_characters(tmp_path):
    written(tmp_path, out_zh=["火车今天早上八点出发"], ref_zh=["火车今天上午八点出发"])
    options = {"hypotheses": tmp_path / "out.zh", "references": tmp_path / "ref.zh", "directions": "en-zh"}
    assert scored(tmp_path, **options, metrics="ter")["average"] == {"ter": pytest.approx(20)}


def test_markup_and_terms(tmp_path):
    pairs = {
        "Open <b>the file</b>.": "Öffne <b>die Datei</b>.",
        "Delete %s from the folder.": "Lösche es aus dem Verzeichnis.",
        "<i>Two</i> files in a folder": "</i>Zwei<i> Dateien in einem Ordner",
        "Hello {name}": "Hallo {name}",
        "Nothing": "Nichts",
    }
    written(tmp_path, in_en=pairs, out_de=pairs.values(), terms_tsv=["en\tde", "file\tDatei", "folder\tOrdner"])
    options = {"hypotheses": tmp_path / "out.de", "sources": tmp_path / "in.en", "terms": tmp_path / "terms.tsv"}
    report = scored(tmp_path, **options, metrics="markup,terms")
    assert report["directions"] == {"en-de": {"markup": 50, "terms": 75, "copy": 0}}


def test_single_files_that_do_not_line_up(tmp_path, capsys):
    written(tmp_path, out_txt=["a", "b"], ref_txt=["a", "b", "c", "", ""])
    options = {"hypotheses": tmp_path / "out.txt", "references": tmp_path / "ref.txt", "metrics": "chrf"}
    assert "--directions en-de" in refusal(capsys, "score", **options)
    assert "out.txt has 2 lines, but the test set has 3" in refusal(capsys, "score", **options, directions="en-de")
    assert scored(tmp_path, **options, directions="en-de", limit=2)["average"] == {"chrf": 100}
    assert "needs --sources" in refusal(capsys, "score", **options | {"metrics": "markup"}, directions="en-de", limit=2)
