"""Regions in every format, and through the commands that write data out again."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.errors import XConstError
from tests.data.test_localisation import tmx
from tests.support import xconst

BR, PT = [("file", "arquivo")], [("file", "ficheiro")]


def po(text, language=""):
    return f'msgid ""\nmsgstr "Language: {language}\\n"\n\nmsgid "file"\nmsgstr "{text}"\n'


def xliff(text, source, target):
    unit = f'<trans-unit id="1"><source>file</source><target>{text}</target></trans-unit>'
    return f'<xliff version="1.2"><file source-language="{source}" target-language="{target}">{unit}</file></xliff>'


def record(text, language):
    return json.dumps({"input": "file", "input_lang": "en", "output": text, "output_lang": language}) + "\n"


LAYOUTS = {
    "header": {"a.csv": "en,pt-BR,pt-PT\nfile,arquivo,ficheiro\n"},
    "named header": {"a.csv": "English,Portuguese (Brazil),Portuguese (Portugal)\nfile,arquivo,ficheiro\n"},
    "file names": {"a.en-pt_BR.tsv": "file\tarquivo\n", "a.en-pt-pt.tsv": "file\tficheiro\n"},
    "folder names": {"pt_BR/a.csv": "en,pt\nfile,arquivo\n", "pt-PT/a.csv": "en,pt\nfile,ficheiro\n"},
    "aligned": {"a.en": "file\n", "a.pt-BR": "arquivo\n", "a.pt_PT": "ficheiro\n"},
    "tmx": {"a.tmx": tmx({"en-US": "file", "pt-BR": "arquivo"}, {"en-GB": "file", "PT-pt": "ficheiro"})},
    "po header": {"a.po": po("arquivo", "pt_BR"), "b.po": po("ficheiro", "pt_PT")},
    "po folder": {"pt_BR/LC_MESSAGES/a.po": po("arquivo", "pt"), "pt_PT/LC_MESSAGES/a.po": po("ficheiro")},
    "xliff": {"a.xlf": xliff("arquivo", "en-US", "pt-BR"), "b.xlf": xliff("ficheiro", "en-GB", "pt-PT")},
    "records": {"a.jsonl": record("arquivo", "pt-BR") + record("ficheiro", "pt_PT")},
    "resources": {"en.json": '{"a": "file"}', "pt-BR.json": '{"a": "arquivo"}', "pt_PT.json": '{"a": "ficheiro"}'},
    "keys": {"a.json": json.dumps([{"translation": {"en": "file", "pt-BR": "arquivo", "pt_PT": "ficheiro"}}])},
}


def from_english(found):
    return {direction: pairs for direction, pairs in found.items() if direction.startswith("en-")}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_regions_are_two_targets(layout, write, read, tmp_path):
    for name, content in LAYOUTS[layout].items():
        write(name, content)
    found, _ = read(tmp_path)
    assert from_english(found) == {"en-pt_BR": BR, "en-pt_PT": PT}
    assert found.keys() <= {"en-pt_BR", "en-pt_PT", "pt_BR-en", "pt_PT-en"}
    assert read(tmp_path, directions=("en-pt",))[0] == from_english(found)
    assert read(tmp_path, directions=("en-pt-BR",))[0] == {"en-pt_BR": BR}
    assert from_english(read(tmp_path, data_columns=("en", "pt-BR"))[0]) == {"en-pt": BR}
    assert sorted(read(tmp_path, join_regions=True)[0]["en-pt"]) == BR + PT


@pytest.mark.parametrize(
    ("stated", "targets"),
    [
        ("pt-BR", "pt"),
        ("es es-MX", "es es_MX"),
        ("pt pt-BR", "pt pt_BR"),
        ("de de-DE", "de"),
        ("zh-CN zh-TW", "zh zh_Hant"),
    ],
)
def test_which_regions_stay(stated, targets, write, read):
    found, _ = read(write("a.jsonl", "".join(record("x", language) for language in stated.split())))
    assert sorted(found) == [f"en-{code}" for code in targets.split()]


def test_a_lone_region_answers_for_itself_and_for_no_other(write, read):
    path = write("a.po", po("ficheiro", "pt_PT"))
    assert read(path, directions=("en-pt-PT",))[0] == {"en-pt": PT}
    with pytest.raises(XConstError, match=r"has no en-pt_BR\. It has en-pt_PT"):
        read(path, directions=("en-pt-BR",))


def test_a_later_header_with_another_region_is_not_read_as_a_pair(write, read):
    with pytest.raises(XConstError, match="line 3: en, pt-PT could be a new header"):
        read(write("a.csv", "en,pt-BR\nfile,arquivo\nen,pt-PT\nfile,ficheiro\n"))


@given(st.lists(st.sampled_from(["de", "es", "es-MX", "pt-BR", "pt-PT", None]), min_size=1, max_size=8))
def test_rows_keep_their_order_wherever_the_first_region_comes(tmp_path_factory, languages):
    path = tmp_path_factory.mktemp("rows") / "a.jsonl"
    path.write_text("".join(record(str(n) if code else "", code or "de") for n, code in enumerate(languages)))
    corpus = Corpus(CorpusSettings(data_path=(str(path),)))
    pairs = list(corpus.pairs())
    assert [pair.target for pair in pairs] == [str(n) for n, code in enumerate(languages) if code]
    assert list(corpus.pairs()) == pairs and corpus.skipped.total() == languages.count(None)


def test_files_that_were_cleaned_one_by_one_still_hold_two_regions(write, tmp_path, capsys):
    for name, content in LAYOUTS["po header"].items():
        xconst("data clean", data_path=write(name, content), filters="script", output_dir=tmp_path / f"{name}-out")
    capsys.readouterr()
    xconst("data stats", data_path=f"{tmp_path}/a.po-out,{tmp_path}/b.po-out", json=True)
    assert from_english(json.loads(capsys.readouterr().out)["directions"]) == {"en-pt_BR": 1, "en-pt_PT": 1}


def test_multiway_joins_english_of_two_regions_and_pairs_no_region_with_another(write, read, tmp_path):
    write("in/de.xlf", xliff("Datei", "en-GB", "de-DE"))
    for name, content in LAYOUTS["xliff"].items():
        write(f"in/{name}", content)
    xconst("data multiway", data_path=tmp_path / "in", output_dir=tmp_path / "out")
    found, _ = read(tmp_path / "out/pairs")
    assert sorted(found) == ["de-pt_BR", "de-pt_PT", "pt_BR-de", "pt_PT-de"]
    assert (found["de-pt_BR"], found["de-pt_PT"]) == ([("Datei", "arquivo")], [("Datei", "ficheiro")])
