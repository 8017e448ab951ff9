"""How regions are spelled, named and chosen."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.data.tokens.language_tokens import LanguageTokens
from llama_recipes_ext.languages.codes import Direction, language_name, language_tag, parse_regional, without_region
from llama_recipes_ext.languages.regions import BY_CONTENT, nearest

CODES = ["de", "de_DE", "de_AT", "pt", "pt_BR", "pt_PT", "es", "es_419", "es_MX", "zh_Hant_HK", "sr_Latn_ME", "en"]


@pytest.mark.parametrize(
    ("text", "code", "tag", "name"),
    [
        ("pt-br", "pt_BR", "pt-BR", "Portuguese (Brazil)"),
        ("pt_PT.UTF-8", "pt_PT", "pt-PT", "Portuguese (Portugal)"),
        ("Portuguese (Brazil)", "pt_BR", "pt-BR", "Portuguese (Brazil)"),
        ("Brazilian Portuguese", "pt_BR", "pt-BR", "Portuguese (Brazil)"),
        ("es-419", "es_419", "es-419", "Spanish (Latin America)"),
        ("zh-HK", "zh_Hant_HK", "zh-HK", "Traditional Chinese (Hong Kong SAR China)"),
        ("zh_Hans", "zh", "zh-Hans", "Chinese"),
        ("sr_RS@latin", "sr_Latn_RS", "sr-Latn-RS", "Serbian (Latin) (Serbia)"),
        ("en-GB", "en", "en-GB", "English"),
        ("deu_Latn", "de", "de", "German"),
        ("Dari", "prs", "prs", "Dari"),
    ],
)
def test_spellings(text, code, tag, name):
    assert (parse_regional(text), language_tag(text), language_name(code)) == (code, tag, name)


@given(st.permutations(CODES))
def test_stored_directions_and_tags_read_back(codes):
    direction = Direction(codes[0], next(code for code in codes if code[:2] != codes[0][:2]))
    assert Direction.parse(str(direction)) == direction
    assert parse_regional(language_tag(codes[0])) == codes[0]


@given(st.sets(st.sampled_from(CODES)))
def test_a_region_stays_only_beside_another_form_and_a_second_reading_changes_nothing(stated):
    codes = set(BY_CONTENT.codes(stated).values())
    for code in codes - set(map(without_region, codes)):
        assert sum(without_region(other) == without_region(code) for other in codes) > 1
    assert set(BY_CONTENT.codes(codes).values()) == codes


@pytest.mark.parametrize(
    ("asked", "known", "found"),
    [
        ("pt_BR", "pt_BR pt_PT", "pt_BR"),
        ("pt_BR", "pt", "pt"),
        ("pt_BR", "", "pt"),
        ("es_AR", "es es_MX", "es"),
        ("es_AR", "es_ES es_MX", "es_MX"),
        ("pt_AO", "pt_BR pt_PT", "pt_PT"),
        ("de", "de_AT de_DE", "de_DE"),
        ("zh_Hant_HK", "zh zh_Hant", "zh_Hant"),
    ],
)
def test_the_code_that_a_model_is_asked_for(asked, known, found):
    assert nearest(asked, known.split()) == found


def test_a_model_without_tokens_for_regions_takes_the_languages():
    tokens = LanguageTokens.among({"eng_Latn": 5, "por_Latn": 6}, "nllb")
    assert tokens.placed(("tgt",), Direction("en", "pt_BR"), end_id=1) == [6]
