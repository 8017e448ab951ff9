"""A run that was begun when the readers still took inline tags out."""

import json
from pathlib import Path

import pytest

from llama_recipes_ext.data.formats.localisation import markup
from tests.data.test_localisation import tmx
from tests.support import refusal, xconst


@pytest.mark.parametrize("is_older", [True, False])
def test_it_is_the_same_run_unless_its_files_have_changed(job, tmp_path, monkeypatch, capsys, is_older):
    memory = tmp_path / "memory.tmx"
    memory.write_text(tmx(*({"en": f"<hi>{number}</hi> Yes", "de": f"<hi>{number}</hi> Ja"} for number in range(9))))
    job |= {"data_path": memory, "max_train_step": 1}
    with monkeypatch.context() as older:
        older.setattr(
            markup,
            "marked_alike",
            lambda sides: ["".join(each for each in side if isinstance(each, str)) for side in sides],
        )
        older.setattr("llama_recipes_ext.data.reading.corpus.Corpus.fingerprint", lambda corpus: "another cache")
        xconst("finetune", **job)
    if is_older:
        path = Path(job["output_dir"], "xconst_run.json")
        record = json.loads(path.read_text())
        del record["data"]["keeps_tags"], record["settings"]["join_regions"]
        path.write_text(json.dumps(record))
        xconst("finetune", **job)
        assert "already finished" in capsys.readouterr().err
        memory.write_text(memory.read_text().replace("Ja", "Jawohl"))
    assert "training data" in refusal(capsys, "finetune", **job)
