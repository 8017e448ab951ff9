"""`xconst distill`, with a real model as teacher, and with a server whose faults are known."""

import json
from collections import Counter

import pytest

from llama_recipes_ext import Translator
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.workflows.distill import parts
from llama_recipes_ext.workflows.distill.source_text import SourceText
from tests.chat_server import ROWS, completion, perfect
from tests.support import finish, flags, launch, lines, refusal, write_corpus, xconst


@pytest.fixture
def command(server, base_model, tmp_path):
    paths = {"data_path": write_corpus(tmp_path / "text.tsv", ROWS, ("de", "fr")), "output_dir": tmp_path / "student"}
    student = {"model_name": base_model, "pairs_per_step": 4, "max_train_step": 1, "mixed_precision": False}
    return {"model": "teacher", "endpoint": server.url, "limit": 10} | paths | student


def corpus(command):
    pairs = Corpus(CorpusSettings(data_path=(str(command["output_dir"] / "distillation/corpus"),))).pairs()
    return sorted((str(pair.direction), pair.source, pair.target) for pair in pairs)


def rejects(command):
    return [
        json.loads(line) for path in (command["output_dir"] / "distillation/rejects").iterdir() for line in lines(path)
    ]


def pairs(rows, *directions):
    return sorted((name, row[name[:2]], row[name[3:]]) for name in directions for row in rows)


def test_faults_are_dropped_counted_and_kept(command, server, capsys):
    faults = {
        "off-target": completion(ROWS[0]["en"]),  # the source text has no English
        "copy": completion(ROWS[1]["de"]),
        "loop": completion("et le chat " * 9),
        "empty": completion(" "),
        "cut": completion(ROWS[4]["fr"], "length"),
    }
    by_source = {row["de"]: answer for row, answer in zip(ROWS, faults.values(), strict=False)}
    server.reply = lambda call: by_source.get(call.source) or perfect(call)
    xconst("distill", **command)
    assert corpus(command) == pairs(ROWS[5:10], "de-fr") + pairs(ROWS[:10], "fr-de")
    assert [(row["reason"], row["source_segment"]) for row in rejects(command)] == [
        *zip(faults, by_source, strict=True)
    ]
    report = json.loads((command["output_dir"] / "distillation/report.json").read_text())
    assert report["directions"] == {"de-fr": dict.fromkeys(faults, 1) | {"kept": 5}, "fr-de": {"kept": 10}}
    assert capsys.readouterr().out.splitlines()[2].split() == ["de-fr", "5", "1", "1", "1", "1", "1"]
    assert ModelSource.find(command["output_dir"]).run.data["pairs"] == 15


def test_each_stage_resumes(command, server, monkeypatch, capsys):
    monkeypatch.setattr(parts, "REQUESTS_IN_A_PART", 4)
    server.reply = lambda call: (400, {"error": "no"}) if call.source == ROWS[6]["fr"] else perfect(call)
    assert "fr-de, sentence 7" in refusal(capsys, "distill", **command)
    server.reply = perfect
    assert "--limit was 10 and is now 5" in refusal(capsys, "distill", **command | {"limit": 5})
    xconst("distill", **command)
    saved = (command["output_dir"] / "model.safetensors").stat().st_mtime_ns
    xconst("distill", **command)
    assert (command["output_dir"] / "model.safetensors").stat().st_mtime_ns == saved
    assert "--lr was" in refusal(capsys, "distill", **command, lr=0.1)
    xconst("distill", **command, lr=0.1, overwrite=True)
    asked = Counter(call.source for call in server.calls)
    assert asked == {row[code]: 1 for row in ROWS[:10] for code in ("de", "fr")} | {ROWS[6]["fr"]: 2}
    assert corpus(command) == pairs(ROWS[:10], "de-fr", "fr-de")
    xconst("distill", **command | {"limit": 5}, overwrite=True)
    assert corpus(command) == pairs(ROWS[:5], "de-fr", "fr-de")


def test_monolingual_files_a_pivot_and_the_default_student(command, server, tmp_path):
    (tmp_path / "text").mkdir()
    for code, size in (("de", 80), ("fr", 70), ("es", 60)):
        text = "".join(f"{row[code]}\n\n{row[code]}\n" for row in ROWS[:size])
        (tmp_path / f"text/news.{code}").write_text(text, encoding="utf-16")
    del command["model_name"]
    command |= {"data_path": tmp_path / "text", "encoding": "utf-16", "directions": "de-fr,de-es", "pivot": "en"}
    xconst("distill", **command, model_width=64, vocab_size=384)
    assert Counter(call.target_language for call in server.calls) == {"English": 10, "French": 10, "Spanish": 10}
    assert set(corpus(command)) <= set(pairs(ROWS[:10], "de-fr", "de-es")) and len(corpus(command)) >= 18
    student = Translator.load(command["output_dir"])
    assert student.backend.decoder.config.is_encoder_decoder and student.source.run.directions == ["de-es", "de-fr"]
    assert len(student.translate(["Ja."], "de", "fr", max_new_tokens=2)) == 1


def test_source_text_from_every_kind_of_file(base_model, tmp_path):
    files = {"a.de": "Eins\n", "b.fr.txt": "Un\n", "c.tsv": "en\tes\nOne\tUno\nTwo\t\n", "plain.txt": "Jeden\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    settings = CorpusSettings(data_path=(str(tmp_path),), data_languages=("cs",))
    sentences = SourceText(settings, ModelSource.find(base_model)).sentences()
    expected = [("cs", "Jeden"), ("de", "Eins"), ("en", "One"), ("en", "Two"), ("es", "Uno"), ("fr", "Un")]
    assert sorted(sentences) == expected


def test_a_real_teacher_and_a_sentence_too_long_for_it(command, trained_run, tmp_path):
    rows = [{"en": "Yes. " * 400, "de": "Ja. " * 400}, *ROWS[:60]]
    del command["endpoint"]
    command |= {"model": trained_run, "data_path": write_corpus(tmp_path / "long.tsv", rows), "directions": "de-en"}
    xconst("distill", **command, beam_size=2, use_peft=True)
    sources = [row["de"] for row in ROWS[:9]]
    taught = dict(zip(sources, Translator.load(trained_run).translate(sources, "de", "en", beam_size=2), strict=True))
    too_long, *dropped = rejects(command)
    assert (too_long["reason"], too_long["target_segment"]) == ("cut", "")
    kept = {source: target for _, source, target in corpus(command)}
    assert kept and kept | {row["source_segment"]: row["target_segment"] for row in dropped} == taught


def test_refused_before_any_translating(command, server, trained_run, capsys, tmp_path):
    assert "a run that no teacher made" in refusal(capsys, "distill", **command | {"output_dir": trained_run})
    assert "no source text for es-de" in refusal(capsys, "distill", **command, directions="es-de")
    assert "have no wrong" in refusal(capsys, "distill", **command, use_peft=True, target_modules="wrong")
    assert not server.calls
    server.reply = lambda call: completion(call.source)
    assert "Every translation was dropped" in refusal(capsys, "distill", **command)


def test_overwrite_spares_the_teachers_translations_until_the_new_job_is_known_to_work(command, server, capsys):
    command["data_path"] = command["data_path"].parent  # which holds the output
    xconst("distill", **command)
    taught, own = corpus(command), command["output_dir"] / "distillation/corpus"
    assert not own.parent.stat().st_mode & 0o077
    xconst("distill", **command)
    assert "no source text for es-de" in refusal(capsys, "distill", **command, directions="es-de", overwrite=True)
    assert "is an input of this command" in refusal(capsys, "distill", **command | {"data_path": own}, overwrite=True)
    assert corpus(command) == taught and len(server.calls) == len(taught)
    xconst("distill", **command, directions="de-fr", overwrite=True)
    assert corpus(command) == pairs(ROWS[:10], "de-fr")


def test_ranks_share_the_translating(command, server):
    finish(launch(2, "llama_recipes_ext", "distill", *flags(**command), script="--module"))
    assert len(server.calls) == 20 and corpus(command) == pairs(ROWS[:10], "de-fr", "fr-de")
    assert ModelSource.find(command["output_dir"]).run.finished
