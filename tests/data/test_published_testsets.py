"""Public test sets in the folders that they ship in, and by name. The texts are made up; the layouts are real."""

import json
import os
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest

from llama_recipes_ext.data.reading.testsets import load_testset
from llama_recipes_ext.errors import XConstError
from tests.data.test_testsets import contents


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(autouse=True)
def local_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("XCONST_DATA", str(tmp_path))


def test_wmt24pp_drops_bad_rows_and_keeps_regions(write, tmp_path):
    for code in ("de_DE", "pt_BR", "pt_PT"):
        rows = [
            {"lp": f"en-{code}", "domain": domain, "segment_id": number, "is_bad_source": is_bad}
            | {"source": f"en {number}", "target": f"{code} {number}", "original_target": "unedited"}
            for number, (domain, is_bad) in enumerate(
                [("canary", True), ("news", False), ("social", True), ("news", False)]
            )
        ]
        write(f"wmt24pp/en-{code}.jsonl", json_lines(rows[:: -1 if code == "pt_PT" else 1]))
    found = contents("wmt24++")
    assert list(found) == ["en-de", "en-pt_BR", "en-pt_PT"]
    assert found["en-pt_PT"] == (["en 1", "en 3"], ["pt_PT 1", "pt_PT 3"])
    assert contents(tmp_path / "wmt24pp") == contents("google/wmt24pp") == found
    assert (
        contents(tmp_path / "wmt24pp/en-de_DE.jsonl")
        == contents("google/wmt24pp:en-de_DE")
        == {"en-de": found["en-de"]}
    )
    assert contents("WMT24pp", directions=["de-pt_PT", "de-en"]) == {
        "de-pt_PT": (["de_DE 1", "de_DE 3"], ["pt_PT 1", "pt_PT 3"]),
        "de-en": (["de_DE 1", "de_DE 3"], ["en 1", "en 3"]),
    }


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "text"])
def test_flores_plus(ending, write, tmp_path):
    for code in ("cat_Latn", "cat_Latn_vale1252", "cmn_Hans", "cmn_Hant", "eng_Latn"):
        rows = [{"id": number, "iso_639_3": code[:3], "text": f"{code} {number}"} for number in range(2)]
        if ending == "text":
            write(f"flores_plus/devtest/devtest.{code}", f"{code} 0\n{code} 1\n")
        elif (path := write(f"flores_plus/devtest/{code}.{ending}", json_lines(rows))).suffix == ".parquet":
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    found = contents("flores+")
    assert len(found) == 12 and found == contents(tmp_path / "flores_plus")
    assert found["ca-zh"] == (["cat_Latn 0", "cat_Latn 1"], ["cmn_Hans 0", "cmn_Hans 1"])
    if ending == "jsonl":
        write("flores_plus/devtest/eng_Latn.jsonl", json_lines(rows[:1]))
        with pytest.raises(XConstError, match=r"eng_Latn\.jsonl has the id 1"):
            contents("flores+")


def test_ntrex(write, tmp_path):
    for name in ("src.eng", "ref.eng-GB", "ref.spa", "ref-2.spa", "ref.spa-MX", "ref.zho-CN", "ref.zho-TW"):
        write(f"NTREX/NTREX-128/newstest2019-{name}.txt", f"{name}\r\n")
    found = contents("ntrex", directions=["es-zh", "en-es_MX", "zh_Hant-en"])
    assert found == {
        "es-zh": (["ref.spa"], ["ref.zho-CN"]),
        "en-es_MX": (["src.eng"], ["ref.spa-MX"]),
        "zh_Hant-en": (["ref.zho-TW"], ["src.eng"]),
    }
    assert contents(tmp_path / "NTREX/NTREX-128").items() >= found.items()


@pytest.mark.parametrize(
    ("given", "source", "reference"),
    [
        ("", "txt/sources/generaltest2023.en-de.src.en", "txt/references/generaltest2023.en-de.ref.ref{}.de"),
        ("txt", "txt/sources/en-de.txt", "txt/references/en-de.ref{}.txt"),
        ("", "test.src.en", "test.ref.{}.de"),
        ("a.en-de.src.en", "a.en-de.src.en", "a.en-de.ref.ref{}.de"),
    ],
)
def test_wmt_files_with_several_references(given, source, reference, write, tmp_path):
    write(source, "one\ntwo\n"), write("txt/system-outputs/generaltest2023.en-de.hyp.X.de", "")
    for name in "AB":
        write(reference.format(name), f"eins {name}\nzwei {name}\n")
    (segments,) = load_testset(str(tmp_path / given), limit=1).segments.values()
    assert (str(segments.direction), segments.sources) == ("en-de", ["one"])
    assert segments.all_references == [["eins A"], ["eins B"]]
    write(reference.format("B"), "eins\n")
    with pytest.raises(XConstError, match="has 1 lines but"):
        load_testset(str(tmp_path / given))


def test_a_set_that_sacrebleu_knows_equals_what_its_command_prints(write, tmp_path, monkeypatch):
    from sacrebleu.dataset import DATASETS

    def side(tag, language, text, translator=""):
        segments = "".join(f'<seg id="{number}">{text} &amp; {number}</seg>' for number in (1, 2))
        return f'<{tag} lang="{language}" translator="{translator}"><p>{segments}</p></{tag}>'

    listed = DATASETS["wmt21/B"]
    write(f"own/wmt21/B/raw/wmt21_B.{listed.data[0].rpartition('/')[2]}", "already unpacked")
    for pair, entry in listed.langpairs.items():
        src, tgt = pair.split("-")
        sides = side("src", src, pair) + "".join(side("ref", tgt, f"by {name}", name) for name in "AB")
        write(f"own/wmt21/B/raw/{entry[0]}", f'<dataset><doc id="d" origlang="{src}">{sides}</doc></dataset>')
    monkeypatch.setenv("SACREBLEU", str(tmp_path / "own"))
    with pytest.raises(XConstError, match="xconst data fetch --datasets wmt21/B"):
        load_testset("wmt21/B")
    monkeypatch.delenv("XCONST_DATA")
    monkeypatch.setenv("XCONST_CACHE", str(tmp_path / "cache"))
    testset = load_testset("WMT21/b", ["de-en"])
    command = [sys.executable, "-m", "sacrebleu", "-t", "wmt21/B", "-l", "de-en", "--echo", "src", "ref:B"]
    printed = subprocess.run(command, env=os.environ, capture_output=True, text=True, check=True).stdout
    (segments,) = testset.segments.values()
    assert printed.splitlines() == list(map("\t".join, zip(segments.sources, *segments.all_references, strict=True)))
    assert testset.name == "wmt21-B" and segments.references == ["by B & 1", "by B & 2"]
