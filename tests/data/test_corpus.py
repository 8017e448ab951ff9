import json
import shutil
import subprocess
import sys

import pytest

from llama_recipes_ext.cli import main
from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import parse_language
from llama_recipes_ext.languages.scripts import in_wrong_script

BOTH = {"en-de": [("House", "Haus")], "de-en": [("Haus", "House")]}


@pytest.mark.parametrize(
    "names",
    [
        ("train.en", "train.DE"),
        ("news.de-en.en", "news.de-en.de"),
        ("a.en.txt", "a.de.txt"),
        ("a_en.txt", "a_de.txt"),
        ("English.txt", "German.txt"),
        ("eng_Latn.dev", "deu_Latn.dev"),
        ("en/a.txt", "de/a.txt"),
        ("a.en-de.src", "a.en-de.tgt"),
    ],
)
def test_line_aligned_files_by_folder_list_or_one_name(tmp_path, write, read, names):
    english, german = write(names[0], "House\n"), write(names[1], "Haus\r\n\r\n")
    for paths in ([tmp_path], [english, german], [german], [tmp_path, english], [tmp_path / "*"]):
        assert read(*paths)[0] == BOTH


def test_files_without_languages_take_the_flag(write, read):
    for names in (("one.txt", "two.txt"), ("a.source", "a.target")):
        paths = write(names[0], "House\n"), write(names[1], "Haus\n")
        assert read(*paths, data_languages=("en", "de"))[0] == BOTH
        with pytest.raises(XConstError, match=r"--data_languages|train\.en"):
            read(*paths)
    assert read(write("x.de", "Haus"), write("y.en", "House"), data_languages=("en", "de"))[0] == BOTH


def test_different_lengths_are_refused_before_any_pair(tmp_path, write):
    write("a.en", "a\nb\nc\n"), write("a.de", "a\nb\n")
    with pytest.raises(XConstError, match=r"a.de has 2 lines but .*a.en has 3"):
        next(Corpus(CorpusSettings(data_path=(str(tmp_path / "a"),))).pairs())


def test_a_folder_passes_over_what_is_not_data(tmp_path, write, read, caplog):
    write("deep/notice.en", "House\n"), write("deep/notice.de", "Haus\n"), write("deep/notice.sh", "#!/bin/sh\nls\n")
    for name in ("README", "README.de", "readme.txt", "LICENSE", "a.md", ".git/config", "~$a.xlsx", "report.json"):
        write(name, b"\xff\tnot data")
    write("remarks.txt", "Collected in spring.\n")
    assert read(tmp_path)[0] == BOTH
    assert "remarks.txt is left out" in caplog.text
    assert "README" not in caplog.text


@pytest.mark.parametrize(
    ("name", "message"),
    [("b.fr", "no translation beside it"), ("b.tsv", "--data_languages"), ("b.xls", "Save it as"), ("b.zip", "Unpack")],
)
def test_a_folder_never_drops_data_silently(tmp_path, write, read, name, message):
    write("en-de.tsv", "House\tHaus\n"), write(name, "Maison\tCasa\n")
    with pytest.raises(XConstError, match=message):
        read(tmp_path)


def test_warnings_about_an_empty_file_and_test_data(tmp_path, write, read, caplog):
    write("train.en-de.tsv", "House\tHaus\n"), write("test.en-de.tsv", "")
    assert read(tmp_path)[0] == BOTH
    assert "test.en-de.tsv has no rows" in caplog.text
    assert "keep it for testing" in caplog.text


def test_mistyped_paths_and_urls(tmp_path, write, read):
    write("train.tsv", "")
    with pytest.raises(XConstError, match=r"Did you mean .*train\.tsv"):
        read(tmp_path / "trian.tsv")
    with pytest.raises(XConstError, match="no file, folder or dataset"):
        read("nowhere/train.tsv")
    with pytest.raises(XConstError, match="URL") as error:
        read("http://127.0.0.1/a.tsv?token=hush")
    assert "hush" not in str(error.value)


def test_the_direction_filter(write, read):
    paths = write("a.csv", "en,de,fr\nHouse,Haus,\n"), write("en-es.tsv", "House\tCasa\n")
    assert read(*paths, directions=("German-English",)) == ({"de-en": BOTH["de-en"]}, {"other direction": 1})
    with pytest.raises(XConstError, match=r"has no de-es\. It has de-en, de-fr"):
        read(*paths, directions=("de-en", "de-es"))


def test_the_fingerprint_follows_content_languages_and_flags(tmp_path, write):
    def fingerprint(path, **flags):
        return Corpus(CorpusSettings(data_path=(str(path),), **flags)).fingerprint()

    path = write("one/en-de.tsv", "House\tHaus\n")
    assert fingerprint(shutil.copytree(path.parent, tmp_path / "two")) == fingerprint(path)
    others = [write("three/en-de.tsv", "House\tHeim\n"), write("de-en.tsv", "House\tHaus\n")]
    prints = [fingerprint(path, directions=("en-de",)), fingerprint(path, encoding="cp1252")]
    assert len({fingerprint(path), *map(fingerprint, others), *prints}) == 5


@pytest.mark.parametrize(
    ("code", "right", "wrong"),
    [
        ("sr", "Отвори Microsoft Word", "Otvori datoteku"),
        ("sr_Latn", "Četiri", "Четири"),
        ("zh", "请打开 Microsoft Word", "Please open it"),
        ("zh", "这个问题很难", "這個問題很難"),
        ("zh_Hant", "這個問題很難", "这个问题很难"),
        ("ja", "コーヒーを飲む", "커피를 마시다"),
        ("ru", "12:30 – 14:00!", "Hello"),
    ],
)
def test_wrong_script(code, right, wrong):
    assert not in_wrong_script(right, code)
    assert in_wrong_script(wrong, code)


def test_real_text_is_rarely_in_the_wrong_script(real_data):
    for path in (real_data / "flores200_dataset" / "dev").iterdir():
        assert sum(in_wrong_script(line, parse_language(path.stem)) for line in read_lines(path)) <= 5, path.name


def stats(capsys, path):
    main(["data", "stats", "--data_path", str(path), "--json"])
    return json.loads(capsys.readouterr().out)


def test_stats(write, capsys):
    path = write("en-sr.tsv", "Yes\tДа\nYes\tДа\nA house\tKuća\nAlone\t\n")
    result = stats(capsys, path)
    assert (result["pairs"], result["directions"], result["duplicates"]) == (6, {"en-sr": 3, "sr-en": 3}, 2)
    assert (result["skipped"], result["wrong_script"]) == ({"empty side": 1}, {"sr": 1})
    assert result["details"]["en-sr"]["source_characters"] == {"mean": 4.3, "median": 3, "max": 7}
    main(["data", "stats", "--data_path", str(path)])
    assert "1  Serbian (sr)" in capsys.readouterr().out


def test_stats_does_not_import_torch(write):
    code = "import sys; from llama_recipes_ext.cli import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    words = ["data", "stats", "--data_path", str(write("en-de.tsv", "House\tHaus\n"))]
    assert subprocess.run([sys.executable, "-c", code, *words], capture_output=True).returncode == 0


@pytest.mark.parametrize(("folder", "pairs"), [("paper-train", 105_290), ("paper-cs-de", 22_990), ("alma-json", 2004)])
def test_the_papers_counts(real_data, capsys, folder, pairs):
    assert stats(capsys, real_data / folder)["pairs"] == pairs


def test_opus28(real_data, capsys):
    result = stats(capsys, real_data / "opus28")
    assert list(result["directions"].values()) == [10_000] * 54
    assert 6_500 < result["wrong_script"]["sr"] < 7_000
