"""The two filters that use a model, with real models."""

from itertools import islice

import pytest

from llama_recipes_ext.documents.lines import read_lines

ENGLISH = ["The train to the coast leaves at nine.", "My sister bakes bread every Sunday.", "It has rained all week."]
GERMAN = ["Der Zug zur Küste fährt um neun ab.", "Meine Schwester backt jeden Sonntag Brot.", "Es regnet seit Tagen."]
FRENCH = "Le train pour la côte part à neuf heures."


def test_another_language_is_removed_on_either_side(clean, lid_model):
    wrong = [(ENGLISH[0], FRENCH), (FRENCH, GERMAN[0]), (ENGLISH[1], ENGLISH[1])]
    right = [*zip(ENGLISH, GERMAN, strict=True), ("12.5 %", "12,5 %")]
    result = clean(wrong + right, "--lid_model", lid_model, filters="language")
    details = [reject["detail"] for reject in result.rejects]
    assert details == ["de: looks like fr", "en: looks like fr", "de: looks like en"]


def test_a_language_that_the_model_does_not_know_is_not_filtered(clean, lid_model, capsys):
    rows = [
        ("Thank you very much for your help today.", "Ngiyabonga kakhulu ngosizo lwakho namuhla."),
        (FRENCH, "Yebo"),
    ]
    result = clean(rows, "--lid_model", lid_model, filters="language", language="zu")
    assert [reject["detail"] for reject in result.rejects] == ["en: looks like fr"]
    assert capsys.readouterr().err.count("does not know Zulu") == 1


def test_a_variety_may_be_taken_for_its_language(clean, lid_model):
    rows = [
        ("The train leaves at nine tomorrow morning.", "火車聽朝九點開出。"),
        ("Hong Kong is a city.", "香港係一個城市。"),
    ]
    assert not clean(rows, "--lid_model", lid_model, filters="language", language="yue").rejects


@pytest.mark.parametrize("code", ["bos_Latn", "nob_Latn", "glg_Latn", "oci_Latn"])
def test_languages_that_the_model_confuses_keep_their_rows(clean, lid_model, real_data, code):
    rows = [line.split("\t") for line in islice(read_lines(real_data / f"opus28/eng_Latn-{code}.txt"), 1000)]
    flags = {"filters": "language", "language": code}
    assert len(clean(rows, "--lid_model", lid_model, "--max_language_odds", 1, **flags).rejects) > 150
    assert len(clean(rows, "--lid_model", lid_model, **flags).rejects) < 50


def test_latin_rows_in_cyrillic_serbian_are_noticed(clean, real_data, capsys):
    rows = [line.split("\t") for line in islice(read_lines(real_data / "opus28/eng_Latn-srp_Cyrl.txt"), 1000)]
    assert 650 < clean(rows, language="srp_Cyrl").report["total"]["script"] < 690
    assert "en-sr: the script filter removed" in capsys.readouterr().err


def test_misaligned_rows_are_removed(clean):
    pytest.importorskip("sentence_transformers")
    rows = [*zip(ENGLISH[:2], GERMAN[:2], strict=True), (ENGLISH[0], GERMAN[1]), (ENGLISH[1], GERMAN[2])]
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    result = clean(rows, "--similarity_model", model, filters="similarity")
    assert [(reject["translation"]["en"], reject["translation"]["de"]) for reject in result.rejects] == rows[2:]
