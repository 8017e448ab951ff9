"""`xconst data multiway --model`, with a server whose translations and faults are known."""

import json
import random
from collections import Counter
from itertools import permutations

import pyarrow.parquet as pq
import pytest

from llama_recipes_ext.languages.identification import LanguageIdentifier
from tests.chat_server import ROW_OF, completion, perfect
from tests.data.test_multiway import read, write
from tests.support import SAMPLE, lines, refusal, write_corpus, xconst
from tests.workflows.test_distill import ROWS

OTHERS = ("de", "fr", "es")
SHARES = {"de": ROWS[:10], "fr": ROWS[10:20], "es": ROWS[20:30]}
APART = [{"en": row["en"], code: row[code]} for code, rows in SHARES.items() for row in rows]


@pytest.fixture(scope="module")
def identifier(tmp_path_factory):
    path = tmp_path_factory.mktemp("identifier") / "lid.bin"
    LanguageIdentifier.train([side for row in SAMPLE[:200] for side in row.items()], path)
    return path


@pytest.fixture
def command(server, identifier, tmp_path):
    paths = {"data_path": write(tmp_path / "rows.jsonl", APART), "output_dir": tmp_path / "out"}
    return {"model": "filler", "endpoint": server.url, "guard_model": identifier} | paths


def report(command):
    return json.loads((command["output_dir"] / "report.json").read_text())


@pytest.mark.parametrize("seed", range(3))
def test_every_gap_is_filled_once_and_only_towards_the_human_side(seed, command, server, tmp_path):
    chance = random.Random(seed)
    held = [(row, chance.sample(OTHERS, chance.randint(1, 3))) for row in ROWS[:12]]
    write(command["data_path"], [{"en": row["en"], code: row[code]} for row, codes in held for code in codes * 2])
    xconst("data multiway", **command)
    every = [(row, codes, src, tgt) for row, codes in held for src, tgt in permutations(OTHERS, 2) if tgt in codes]
    assert sorted(read(command["output_dir"])) == sorted(
        (f"{src}-{tgt}", row[src], row[tgt]) for row, _, src, tgt in every
    )
    marked = [each for path in tmp_path.glob("out/pairs/*.synthetic.*") for each in pq.read_table(path).to_pylist()]
    found = [(each["source_language"], each["target_language"], each["synthetic_from"]) for each in marked]
    assert sorted(found) == sorted((src, tgt, row["en"]) for row, codes, src, tgt in every if src not in codes)
    assert len(server.calls) == sum(3 - len(codes) for _, codes in held)


def test_the_cap_holds_in_each_direction_whatever_the_order(command, tmp_path):
    xconst("data multiway", **command, pairs_per_direction=3)
    pairs = read(command["output_dir"])
    assert Counter(way for way, *_ in pairs) == {f"{src}-{tgt}": 3 for src, tgt in permutations(OTHERS, 2)}
    assert len({target for *_, target in pairs}) > 9  # each source language has targets of its own
    write(command["data_path"], APART[::-1])
    xconst("data multiway", **command | {"output_dir": tmp_path / "again"}, pairs_per_direction=3, directions="de-fr")
    assert read(tmp_path / "again") == [pair for pair in pairs if pair[0] == "de-fr"]


def test_flawed_sources_and_untranslated_targets_are_dropped(command, server, capsys):
    rows = SHARES["fr"]
    faults = {
        "copy": rows[0]["en"],
        "off-target": rows[1]["es"],
        "loop": "und der Hund " * 9,
        "markup": "Hallo zusammen.",
    }
    by_source = dict(zip([row["en"] for row in rows[:3]], faults.values(), strict=False))
    server.reply = lambda call: completion(
        by_source.get(call.source) or ROW_OF.get(call.source, {"de": faults["markup"]})["de"]
    )
    extra = [{"en": "Hello %(name)s.", "fr": "Bonjour %(name)s."}, {"en": "Left in English.", "fr": "Left in English."}]
    write(command["data_path"], APART + extra)
    xconst("data multiway", **command, directions="de-fr")
    assert sorted(read(command["output_dir"])) == sorted(("de-fr", row["de"], row["fr"]) for row in rows[3:])
    assert report(command)["synthetic"]["directions"] == {"de-fr": dict.fromkeys(faults, 1) | {"kept": 7}}
    assert {json.loads(line)["reason"] for line in lines(command["output_dir"] / "rejects.log")} == set(faults)
    assert capsys.readouterr().out.splitlines()[2].split() == ["de-fr", "7", "1", "1", "1", "1"]


def test_it_resumes_and_shows_nothing_before_it_is_whole(command, server, capsys):
    last = SHARES["de"][4]["en"]
    server.reply = lambda call: (400, {"error": "no"}) if call.source == last else perfect(call)
    refusal(capsys, "data multiway", **command, concurrency=1, directions="fr-de,de-fr")
    assert all(path.name.startswith(".") for path in command["output_dir"].iterdir())
    server.reply = perfect
    xconst("data multiway", **command, directions="fr-de,de-fr")
    asked = Counter(call.source for call in server.calls)
    assert asked == {row["en"]: 1 for row in ROWS[:20]} | {last: 2}
    assert len(read(command["output_dir"])) == 20 and not list(command["output_dir"].glob("*.journal*"))


def test_no_test_sentence_feeds_it(command, server, tmp_path, monkeypatch):
    (tmp_path / "corpus").mkdir()
    write(tmp_path / "corpus/train.jsonl", [*APART, {"en": ROWS[0]["en"], "fr": ROWS[0]["fr"]}])
    write_corpus(tmp_path / "corpus/Test.tsv", [ROWS[0], ROWS[40]], ("en", "de"))
    mine = write_corpus(tmp_path / "mine.tsv", [{"de": "Etwas anderes.", "fr": ROWS[11]["fr"].upper()}], ("de", "fr"))
    (flores := tmp_path / "data/flores200_dataset/devtest").mkdir(parents=True)
    for name, code in (("eng_Latn", "en"), ("fra_Latn", "fr")):
        (flores / f"{name}.devtest").write_text(ROWS[22][code] + "\n")
    monkeypatch.setenv("XCONST_DATA", str(tmp_path / "data"))
    xconst("data multiway", **command | {"data_path": tmp_path / "corpus"}, test_path=mine)
    used = {ROW_OF[target]["en"] for *_, target in read(command["output_dir"])}
    assert used == {call.source for call in server.calls}
    assert used == {row["en"] for number, row in enumerate(ROWS[:30]) if number not in (0, 11, 22)}
    assert report(command)["skipped"] == {"test or validation data": 6}


def test_refusals(command, server, tmp_path, capsys):
    plain = {name: command[name] for name in ("data_path", "output_dir")}
    assert "--model fills gaps" in refusal(capsys, "data multiway", **plain)
    assert "--pairs_per_direction needs --model" in refusal(capsys, "data multiway", **plain, pairs_per_direction=5)
    only_tests = {"data_path": write(tmp_path / "test.jsonl", APART)}
    assert "30 rows were left out as test data" in refusal(capsys, "data multiway", **command | only_tests)
    server.reply = lambda call: completion(call.source)
    assert "dropped every translation (60 copy)" in refusal(capsys, "data multiway", **command)


def test_a_damaged_test_set_stops_it_and_one_without_the_pivot_does_not(command, server, tmp_path, monkeypatch, capsys):
    (flores := tmp_path / "data/flores200_dataset/devtest").mkdir(parents=True)
    monkeypatch.setenv("XCONST_DATA", str(tmp_path / "data"))
    (flores / "eng_Latn.devtest").write_bytes(b"\xff" + ROWS[22]["en"].encode())
    assert "eng_Latn.devtest" in refusal(capsys, "data multiway", **command) and not server.calls
    (flores / "eng_Latn.devtest").rename(flores / "fra_Latn.devtest")
    xconst("data multiway", **command)
    assert len(read(command["output_dir"])) == 60
