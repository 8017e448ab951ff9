import fasttext
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import parse_language
from llama_recipes_ext.languages.identification import LanguageIdentifier


@pytest.fixture(scope="module")
def identifier(lid176):
    return LanguageIdentifier(lid176)


def flores(real_data, language, split="devtest"):
    return list(read_lines(real_data / "flores200_dataset" / split / f"{language}.{split}"))


def labelled_model(path, rows, quantized=False):
    path.with_suffix(".txt").write_text("".join(f"__label__{label} {text}\n" for label, text in rows))
    model = fasttext.train_supervised(str(path.with_suffix(".txt")), dim=8, epoch=200, lr=1, thread=1, verbose=0)
    if quantized:
        model.quantize(qout=True, qnorm=quantized == "with norms")
    model.save_model(str(path))
    return LanguageIdentifier(path)


def test_lid176_is_the_default_and_identifies_sentences(lid176, sentences, monkeypatch):
    monkeypatch.setenv("XCONST_DATA", str(lid176.parent))
    identifier = LanguageIdentifier(datasets.fetch("lid"))
    for language, lines in sentences.items():
        assert identifier.identify(lines) == [language] * len(lines)


def test_text_without_letters_is_in_no_language(identifier):
    assert identifier.identify(["", " \t", "...", "2024"]) == [None] * 4
    assert identifier.is_in(["", "..."], "en") == [False, False]


@given(st.sampled_from(["\n", "\r\n", " </s> ", "\u2028", "\0"]), st.integers(0, 3))
def test_breaks_and_end_tokens_hide_none_of_the_text(identifier, sentences, separator, line):
    assert identifier.identify([f"OK{separator}{sentences['de'][line]}"]) == ["de"]


@given(st.lists(st.text()))
def test_any_text_gets_one_answer(identifier, texts):
    assert identifier.is_in(texts, "de") == [code == "de" for code in identifier.identify(texts)]


@pytest.mark.parametrize("name", ["nob_Latn", "no", "zho_Hant", "als_Latn", "gsw", "tgl_Latn", "arb_Arab", "pbt_Arab"])
def test_lid176_knows_languages_under_other_labels(identifier, name):
    assert identifier.knows(parse_language(name))


def test_lid176s_als_is_alemannic_not_albanian(identifier):
    texts = ["D Gmeind lyt im Kanton Bärn und het öppe tuusig Iiwohner.", "Unë nuk e di se ku është shtëpia e tij."]
    assert identifier.identify(texts) == ["gsw", "sq"]
    assert identifier.is_in(texts, parse_language("als_Latn")) == [False, True]
    assert not identifier.knows("zu")


@pytest.mark.parametrize(("language", "label"), [("zho_Hans", "zh"), ("zho_Hant", "zh"), ("nob_Latn", "no")])
def test_answers_equal_plain_fasttext_on_flores(identifier, lid176, real_data, language, label):
    lines, plain = flores(real_data, language), fasttext.load_model(str(lid176))
    expected = [plain.predict(line)[0] == (f"__label__{label}",) for line in lines]
    assert identifier.is_in(lines, parse_language(language)) == expected
    assert 0.8 < sum(expected) / len(lines) < 1


def test_nllb_labels_tell_scripts_apart(tmp_path):
    rows = [("zho_Hans", "汉语"), ("zho_Hant", "漢語"), ("als_Latn", "shqip"), ("nob_Latn", "norsk"), ("srp_Cyrl", "ћ")]
    identifier, texts = labelled_model(tmp_path / "nllb.bin", rows), [text for _, text in rows]
    assert identifier.identify(texts) == ["zh", "zh_Hant", "sq", "nb", "sr"]
    assert identifier.is_in(texts[:2], "zh_Hant") == [False, True]
    assert identifier.knows("no") and not identifier.knows("sr_Latn")


@pytest.mark.parametrize("quantized", ["plain", "with norms"])
def test_a_quantised_output_matrix_is_not_taken_for_damage(tmp_path, quantized):
    rows = [("de", "hallo"), *((f"label{number}", f"word{number}") for number in range(300))]
    assert labelled_model(tmp_path / "model.ftz", rows, quantized).knows("de")


def test_a_model_of_something_else_is_refused(tmp_path):
    with pytest.raises(XConstError, match="not language codes"):
        labelled_model(tmp_path / "mood.bin", [("positive", "good"), ("negative", "bad")])


@pytest.mark.parametrize(("size", "cause"), [(0, "not a fastText"), (100, "cut short"), (-1, "cut short")])
def test_a_cut_file_is_refused(lid176, tmp_path, size, cause):
    (tmp_path / "cut.ftz").write_bytes(lid176.read_bytes()[:size])
    with pytest.raises(XConstError, match=cause):
        LanguageIdentifier(tmp_path / "cut.ftz")


def test_training_is_repeatable_in_any_order_and_small(sentences, tmp_path):
    rows = [(language, f"{line}\n__label__xx") for language, lines in sentences.items() for line in lines]
    identifier = LanguageIdentifier.train(rows, tmp_path / "a.bin")
    LanguageIdentifier.train(reversed(rows), tmp_path / "b.bin")
    assert (tmp_path / "a.bin").read_bytes() == (tmp_path / "b.bin").read_bytes()
    assert (tmp_path / "a.bin").stat().st_size < 4_000_000
    assert identifier.identify(sentences["fr"]) == ["fr"] * 4
    assert not identifier.knows("es")
    with pytest.raises(XConstError, match="two languages"):
        LanguageIdentifier.train(rows[:2], tmp_path / "c.bin")


def test_five_hundred_short_sentences_a_language_are_enough(real_data, tmp_path):
    def short(language, split):
        return [" ".join(line.split()[:8]) for line in flores(real_data, language, split)]

    languages = {"en": "eng_Latn", "de": "deu_Latn", "fr": "fra_Latn", "es": "spa_Latn"}
    rows = [(code, line) for code, name in languages.items() for line in short(name, "dev")[:500]]
    identifier = LanguageIdentifier.train(rows, tmp_path / "lid.bin")
    for code, name in languages.items():
        assert sum(identifier.is_in(short(name, "devtest"), code)) > 0.98 * 1012
