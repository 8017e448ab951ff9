import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, find_language, language_name, language_script, parse_language

SPELLINGS = {
    "de": ["de", "DE", "deu", "ger", "deu_Latn", "de-DE", "de_at", "German", " german ", "Deutsch", "German (Germany)"],
    "zh": ["zh", "zho_Hans", "zh-CN", "cmn", "CN", "Chinese (Simplified)", "Mandarin", "中文"],
    "zh_Hant": ["zho_Hant", "zh-TW", "zh_HK", "Traditional Chinese", "Chinese (Taiwan)"],
    "sr_Latn": ["srp_Latn", "sr@latin", "Serbian (Latin)"],
    "sr": ["srp_Cyrl", "sr-RS"],
    "ar": ["arb_Arab", "Arabic"],
    "ko": ["kor_Hang", "ko-KR"],
    "en": ["en_XX", "English (US)"],
    "prs": ["prs_Arab", "Dari"],
    "tw": ["twi_Latn"],
}
CODES = [*SPELLINGS, "fa", "ak", "ace", "ace_Arab", "yue", "yue_Hans", "nb", "no", "fil", "ms", "pt", "br", "ast"]


@pytest.mark.parametrize("code", SPELLINGS)
def test_every_spelling_is_one_language(code):
    assert {parse_language(spelling) for spelling in SPELLINGS[code]} == {code}


@pytest.mark.parametrize("text", ["xx", "", "und", "mul", "qaa", "de-en", "English comment", "Germany", "e" * 10_000])
def test_what_is_not_a_language_is_refused(text):
    with pytest.raises(XConstError, match="is not a language"):
        parse_language(text)


def test_names_are_plain_and_lead_back_to_their_code():
    assert [language_name(code) for code in ("de", "zh", "zh_Hant")] == ["German", "Chinese", "Traditional Chinese"]
    assert [parse_language(language_name(code)) for code in CODES] == CODES


def test_scripts():
    codes = ["de", "sr", "sr_Latn", "zh", "ja", "pbt"]
    assert list(map(language_script, codes)) == ["Latn", "Cyrl", "Latn", "Hans", "Jpan", "Arab"]


def test_flores_languages_stay_distinct_and_keep_their_script(real_data):
    tags = [path.stem for path in (real_data / "flores200_dataset" / "dev").iterdir()]
    assert len({language_name(parse_language(tag)) for tag in tags}) == len(tags)
    assert [tag for tag in tags if language_script(parse_language(tag)) != tag[-4:]] == ["kor_Hang"]


@pytest.mark.parametrize("text", ["pt-en", "PT-EN", "por_Latn-eng_Latn", "pt-BR-en-US", "pt2en", "Portuguese-English"])
def test_direction_spellings(text):
    assert Direction.parse(text) == Direction("en", "pt_BR" if "BR" in text else "pt").reversed()


@pytest.mark.parametrize("text", ["de", "de-de", "de-xx", ""])
def test_a_direction_needs_two_languages(text):
    with pytest.raises(XConstError, match="not a direction"):
        Direction.parse(text)


@given(st.permutations(CODES))
def test_a_direction_survives_printing(codes):
    direction = Direction(*codes[:2])
    assert Direction.parse(str(direction)) == direction


@given(st.text(max_size=12) | st.from_regex(r"[a-z]{2,3}([-_][A-Za-z]{2,4})?", fullmatch=True))
def test_a_canonical_code_parses_to_itself(text):
    code = find_language(text)
    assert code is None or parse_language(code) == code


def test_any_region_of_english_is_english():
    pairs = [("en", "de"), ("de", "en_GB"), ("de", "fr")]
    assert [Direction(*pair).has_english for pair in pairs] == [True, True, False]
