import pytest

from llama_recipes_ext.data.reading.testsets import find_hypotheses, hypothesis_path, load_testset
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction


def contents(*arguments, **keywords):
    segments = load_testset(*map(str, arguments), **keywords).segments
    return {str(direction): (part.sources, part.references) for direction, part in segments.items()}


@pytest.fixture
def local_copy(tmp_path, write, monkeypatch):
    """Stands in for what `fetch` returns."""
    for tag in ("ces_Latn", "deu_Latn", "rus_Cyrl", "zho_Hans", "zho_Hant", "eng_Latn"):
        for split in ("dev", "devtest"):
            write(f"flores/{split}/{tag}.{split}", f"{tag} {split}\n")
    write("wmt22/test.de-en.de", "Haus\n"), write("wmt22/test.de-en.en", "House\n")
    monkeypatch.setattr("llama_recipes_ext.data.fetching.datasets.fetch", lambda name: tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(("src", "tgt"), [("en", "de"), ("de", "en"), ("de", "hsb"), ("zh_Hant", "zh")])
def test_a_folder_gives_the_named_direction_and_keeps_blank_lines(tmp_path, write, src, tgt):
    write(f"test.{src}-{tgt}.{src}", "a\n\nc\n"), write(f"test.{src}-{tgt}.{tgt}", "x\n\n\n"), write("README.md", "")
    assert contents(tmp_path) == {f"{src}-{tgt}": (["a", "", "c"], ["x", "", ""])}
    assert contents(tmp_path, limit=2) == {f"{src}-{tgt}": (["a", ""], ["x", ""])}


def test_a_table_is_a_test_set(write):
    path = write("a.csv", 'en,de\n"Two\nlines",Zwei\nAlone,\n')
    assert contents(path) == {"de-en": (["Zwei"], ["Two lines"]), "en-de": (["Two lines"], ["Zwei"])}
    with pytest.raises(XConstError, match=r"has no en-fr\. It has de-en, en-de"):
        contents(path, directions=["en-fr"])


def test_flores_by_name_and_by_path(local_copy):
    default = contents("flores")
    assert len(default) == 12
    assert default["cs-zh"] == (["ces_Latn devtest"], ["zho_Hans devtest"])
    assert contents(local_copy / "flores") == contents(local_copy / "flores" / "devtest") == default
    assert contents("flores-dev", directions=["en-zh_Hant"]) == {"en-zh_Hant": (["eng_Latn dev"], ["zho_Hant dev"])}
    with pytest.raises(XConstError, match="has no fr"):
        contents("flores", directions=["en-fr"])


def test_paper_joins_both_sets(local_copy):
    assert contents("paper") == contents("wmt22") | contents("flores")
    assert contents("paper", directions=["de-en"]) == {"de-en": (["Haus"], ["House"])}
    assert list(contents("paper", directions=["ru-cs", "de-en"])) == ["ru-cs", "de-en"]


def test_a_mistyped_name():
    with pytest.raises(XConstError, match="Did you mean wmt22"):
        load_testset("wmt222")


def test_hypotheses_are_found_where_they_are_written(tmp_path, write):
    directions = [Direction("de", "en"), Direction("de", "hsb"), Direction("en", "zh_Hant")]
    for direction in directions:
        hypothesis_path(tmp_path, direction).write_text("x\n")
    for name in ("test.de-en.de", ".test.en-de.de.partial", "scores.json", "test.de-en.en.json", "pivot/test.de-ru.ru"):
        write(name, "")
    assert find_hypotheses(tmp_path) == {direction: hypothesis_path(tmp_path, direction) for direction in directions}
    write("other.deu-eng.eng", "")
    with pytest.raises(XConstError, match="both translate de-en"):
        find_hypotheses(tmp_path)


def test_the_real_test_sets(real_data):
    wmt = load_testset(str(real_data / "wmt22")).segments
    assert sum(len(part.sources) for part in wmt.values()) == 15_471
    assert list(find_hypotheses(real_data / "outputs" / "ALMA-13B-LoRA")) == list(wmt)
    flores = load_testset(str(real_data / "flores200_dataset")).segments
    assert [len(part.references) for part in flores.values()] == [1012] * 12
