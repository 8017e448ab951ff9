"""`xconst translate` on documents and folders, with a glossary, a memory and a review sheet."""

import csv
import json
import shutil
import subprocess
from itertools import islice

import openpyxl
import polib
import pytest

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.translator.engine import Engine
from tests.chat_server import chat_server, completion
from tests.support import lines, refusal, xconst

CATALOGUE = """msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\\n"

#, python-format
msgid "Hello %(name)s, see <a href=\\"%(url)s\\">this page</a>.\\n"
msgstr ""

#, c-format
msgid "%d file in %s"
msgid_plural "%d files in %s"
msgstr[0] ""
msgstr[1] ""

msgid "Done"
msgstr "Fertig"
"""


@pytest.fixture
def command(trained_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {"model": trained_run, "src": "en", "tgt": "de", "beam_size": 2, "max_new_tokens": 12}


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """A server that knows some answers, and else marks the source with its target language."""
    monkeypatch.chdir(tmp_path)
    known = {}
    with chat_server(
        lambda call: completion(known.get(call.source, f"{call.target_language} {call.source}"))
    ) as server:
        server.known, server.flags = known, {"endpoint": server.url, "model": "any", "src": "en", "guard": False}
        yield server


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def sheet(path):
    if path.suffix == ".xlsx":
        return [[cell.value for cell in row] for row in openpyxl.load_workbook(path).active]
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream, "excel-tab"))


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="there is no msgfmt on PATH")
def test_a_weak_model_fills_a_catalogue_that_gettext_accepts(command, tmp_path, capsys):
    xconst("translate", **command | {"tgt": "ru"}, input=write(tmp_path / "app.po", CATALOGUE), output="ru.po")
    subprocess.run(["msgfmt", "--check-format", "--use-fuzzy", "-o", "ru.mo", "ru.po"], check=True)
    greeting, files, done = polib.pofile("ru.po")
    assert greeting.fuzzy and '<a href="%(url)s">' in greeting.msgstr and greeting.msgstr != greeting.msgid
    assert len(files.msgstr_plural) >= 3 and all(files.msgstr_plural.values())
    assert (done.msgstr, done.fuzzy) == ("Fertig", False)
    assert capsys.readouterr().err.splitlines()[-1].endswith(" flagged, 0 left untranslated.")


def test_an_interrupted_document_resumes_and_equals_an_unbroken_one(command, tmp_path, monkeypatch):
    page = write(tmp_path / "page.html", "".join(f"<p>Open <b>file</b> number {n}.</p>\n" for n in range(8)))
    command |= {"input": page, "guard": False}
    xconst("translate", **command, output="whole.html")
    answer, asked = Engine.answer, []

    def interrupted(self, requests, settings):
        yield from islice(answer(self, requests, settings), 5)
        raise KeyboardInterrupt

    monkeypatch.setattr(Engine, "answer", interrupted)
    with pytest.raises(SystemExit):
        xconst("translate", **command, output="out.html")
    assert not (tmp_path / "out.html").exists()
    monkeypatch.setattr(Engine, "answer", lambda self, own, settings: asked.extend(own) or answer(self, own, settings))
    xconst("translate", **command, output="out.html")
    assert len(asked) == 3 and lines(tmp_path / "out.html") == lines(tmp_path / "whole.html")


def test_a_folder_goes_into_several_languages(endpoint, tmp_path, capsys):
    write(tmp_path / "site/help/a.md", "# Title\n\n    code\n")
    write(tmp_path / "site/notes.TXT", "  One\n\nTwo\n")
    write(tmp_path / "site/strings.json", '{"key": "Save {name}"}')
    write(tmp_path / "site/logo.svg", "<svg/>")
    write(tmp_path / "site/.git/HEAD.txt", "secret")
    for _ in range(2):  # its own output is no input
        xconst("translate", **endpoint.flags, tgt="de,fr", input="site", output="site/out/{tgt}")
    for code, name in (("de", "German"), ("fr", "French")):
        folder = tmp_path / "site/out" / code
        assert sorted(path.name for path in folder.rglob("*")) == ["a.md", "help", "notes.TXT", "strings.json"]
        assert lines(folder / "help/a.md") == [f"# {name} Title", "", "    code"]
        assert lines(folder / "notes.TXT") == [f"  {name} One", "", f"{name} Two"]
        assert json.loads((folder / "strings.json").read_text()) == {"key": f"{name} Save {{name}}"}
    assert "1 of site's files, such as logo.svg" in capsys.readouterr().err


def test_a_backend_that_cannot_be_constrained_is_asked_again_and_what_still_fails_stays(endpoint, tmp_path, capsys):
    endpoint.known |= {"Delete %(n)s?": "%(Name)s löschen?", "Delete [X1X]?": "[X1X] löschen?"}
    endpoint.known |= {"Hi {name}": "Hallo", "Hi [X1X]": "Hallo", "Plain": "Mit %s"}
    write(tmp_path / "in.txt", "Delete %(n)s?\nHi {name}\nPlain\n")
    xconst("translate", **endpoint.flags, tgt="de", input="in.txt", output="out.txt")
    assert lines(tmp_path / "out.txt") == ["%(n)s löschen?", "Hi {name}", "Plain"]
    assert len(endpoint.calls) == 5
    told = capsys.readouterr().err
    assert "in.txt, line 2: no translation kept the source's tags and placeholders, so it is left untranslated" in told
    assert told.endswith("3 segments: 0 from memory, 0 flagged, 2 left untranslated.\n")


@pytest.mark.parametrize("review", ["review.tsv", "review.xlsx"])
def test_glossary_memory_and_review(endpoint, tmp_path, capsys, review):
    write(tmp_path / "in.txt", "Good  morning.\nGood morning. Free the storage.\n=1+1 is a sum\nA {n} tenant\n")
    write(tmp_path / "terms.csv", "en,de\nstorage,Speicher\ntenant,Mandant\n")
    write(tmp_path / "old.tsv", "en\tde\nGood morning.\tMoin.\nA {n} tenant\tEin Mandant\n")
    endpoint.known |= {"=1+1 is a sum": "=1+1 ist eine Summe", "A {n} tenant": "Ein {n} Mieter"}
    endpoint.known |= {"A [X1X] Mandant": "Ein [X1X] Mieter", "A {n} Mandant": "Ein {n} Mieter"}
    aids = {"glossary": "terms.csv", "memory": "old.tsv", "review": review}
    xconst("translate", **endpoint.flags, **aids, tgt="de", input="in.txt", output="out.txt")
    expected = ["Moin.", "Moin. German Free the Speicher.", "=1+1 ist eine Summe", "Ein {n} Mieter"]
    assert lines(tmp_path / "out.txt") == expected
    assert not any("morning" in call.source for call in endpoint.calls)
    assert capsys.readouterr().err.endswith("4 segments: 1 from memory, 1 flagged, 0 left untranslated.\n")
    header, first, *others = sheet(tmp_path / review)
    assert header == ["place", "language", "source", "translation", "faults", "confidence"]
    assert first[:5] == [
        "in.txt, line 4",
        "de",
        "A {n} tenant",
        "Ein {n} Mieter",
        "the translation lacks required terms: Mandant",
    ]
    if review.endswith("xlsx"):
        assert {cell.data_type for cell in openpyxl.load_workbook(review).active["D"]} == {"s"}
    else:
        assert others[-1][2:4] == ["'=1+1 is a sum", "'=1+1 ist eine Summe"]


def test_the_review_starts_with_the_least_sure(command, tmp_path):
    texts = ["Good morning.", "Where is the station?", "It is raining.", "Quartz sphinx jugs"]
    xconst("translate", **command, input=write(tmp_path / "in.txt", "\n".join(texts)), output="o", review="r.tsv")
    found = Translator.load(command["model"]).translations(texts, "en", "de", beam_size=2, max_new_tokens=12)
    expected = sorted((round(each.confidence, 3), text) for each, text in zip(found, texts, strict=True))
    assert [(float(row[5]), row[2]) for row in sheet(tmp_path / "r.tsv")[1:]] == expected


def test_python_takes_a_glossary_for_each_text_and_a_memory(trained_run, tmp_path):
    translator, memory = Translator.load(trained_run), write(tmp_path / "old.tsv", "en\tde\nYes.\tJawohl.\n")
    glossaries = [{"house": "Haus"}, {"train": ["Bahn", "Zug"]}, None]
    texts = ["The house is big.", "The train is late.", "Yes."]
    house, train, yes = translator.translate(texts, "en", "de", glossary=glossaries, memory=memory)
    assert "haus" in house.lower() and ("bahn" in train.lower() or "zug" in train.lower()) and yes == "Jawohl."
    with pytest.raises(XConstError, match="glossary has 1 entries for 3 texts"):
        translator.translate(texts, "en", "de", glossary=[{}])
    with pytest.raises(XConstError, match="'house': 3 is not a term"):
        translator.translate(texts, "en", "de", glossary={"house": 3})


@pytest.mark.parametrize(
    ("name", "text", "changes", "cause"),
    [
        ("a.yaml", "key: value", {}, ".yaml files can't be translated"),
        ("a.en", '<?xml version="1.0"?>\n<a/>', {}, "a.en, line 1: this does not look like plain text"),
        ("a.json", '{"a": "b",\n', {}, "a.json, line 2"),
        ("a.txt", "Hi", {"tgt": "de,fr"}, "{tgt} in --output"),
        ("a.txt", "Hi", {"review": "r.csv"}, ".tsv or .xlsx"),
        ("a.tsv", "Hi", {"review": "a.tsv", "format": "text"}, "--review a.tsv is the input"),
        ("a.txt", "Hi", {"review": "r.tsv", "output": "r.tsv"}, "written twice"),
        ("in/a.txt", "Hi", {"input": "in", "output": "."}, "whose files it could replace"),
        ("a.tsv", "en\tfr\nHi\tSalut", {"memory": "a.tsv", "format": "text"}, "a.tsv has no translations for en-de"),
        ("in/a.doc", "Hi", {"input": "in"}, "holds no translatable file"),
    ],
)
def test_refusals_write_nothing(command, tmp_path, capsys, name, text, changes, cause):
    write(tmp_path / name, text)
    assert cause in refusal(capsys, "translate", **command | {"input": name, "output": "out"} | changes)
    assert not (tmp_path / "out").exists() and (tmp_path / name).read_text() == text


def test_only_a_close_match_is_shown_to_the_model(trained_run, tmp_path, monkeypatch):
    memory = write(tmp_path / "old.tsv", "en\tde\nOpen the red door.\tÖffne die rote Tür.\nOpen it.\tÖffne es.\n")
    translator, seen, jobs = Translator.load(trained_run), [], Engine.jobs
    monkeypatch.setattr(Engine, "jobs", lambda *given: seen.extend(found := jobs(*given)) or found)
    translator.translate(["Open the blue door.", "Open a window now."], "en", "de", memory=memory, guard=False)
    assert translator.backend.encoder.decode([job.prompt for job in seen]) == [
        "English: Open the red door.\nGerman: Öffne die rote Tür.\nOpen the blue door.\nGerman:",
        "Open a window now.\nGerman:",
    ]
