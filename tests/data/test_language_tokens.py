"""Text for encoder-decoder models, against the tokenizers' own calls."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.tokens.for_model import text_encoder
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, parse_language
from tests import seq2seq
from tests.support import SAMPLE, tiny_tokenizer

CONFIG, DE_FR = SimpleNamespace(is_encoder_decoder=True, model_type="m2m_100"), Direction("de", "fr")
GERMAN, FRENCH = SAMPLE[0]["de"], SAMPLE[0]["fr"]


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    m2m100 = seq2seq.m2m100_tokenizer(tmp_path_factory.mktemp("m2m100"))
    tokenizers = {"own": seq2seq.own_tokenizer(), "nllb": seq2seq.nllb_tokenizer(), "m2m100": m2m100}
    return {kind: (tokenizer, text_encoder(tokenizer, CONFIG)) for kind, tokenizer in tokenizers.items()}


def views(encoder, source=GERMAN, target=FRENCH):
    return encoder.pairs([Pair(direction=DE_FR, source=source, target=target)], [None])[0]


def test_our_models_read_the_target_language_at_the_end_of_the_source(kinds):
    tokenizer, encoder = kinds["own"]
    expected = tokenizer([f"{GERMAN}<2fr></s>", f"{FRENCH}<2fr></s>", f"{FRENCH}</s>"])["input_ids"]
    assert list(vars(views(encoder)).values()) == expected
    assert encoder.prompts([(None, DE_FR, GERMAN)]) == expected[:1]


@pytest.mark.parametrize(("kind", "src", "tgt"), [("nllb", "deu_Latn", "fra_Latn"), ("m2m100", "de", "fr")])
def test_pretrained_models_get_what_their_tokenizer_gives(kinds, kind, src, tgt):
    tokenizer, encoder = kinds[kind]
    tokenizer.src_lang, tokenizer.tgt_lang = src, tgt
    expected, pair = tokenizer(GERMAN, text_target=FRENCH), views(encoder)
    assert (pair.prompt_ids, pair.target_ids) == (expected["input_ids"], expected["labels"])
    assert pair.copy_prompt_ids == expected["labels"] and encoder.forced_ids(DE_FR) == expected["labels"][:1]


@pytest.mark.parametrize(
    ("language", "token"),
    [("zh", "zho_Hans"), ("zh-TW", "zho_Hant"), ("ar", "arb_Arab"), ("ko", "kor_Hang"), ("no", "nob_Latn")],
)
def test_our_codes_find_nllbs(kinds, language, token):
    tokenizer, encoder = kinds["nllb"]
    assert tokenizer.convert_ids_to_tokens(encoder.forced_ids(Direction("en", parse_language(language)))) == [token]


@pytest.mark.parametrize("kind", ["own", "nllb", "m2m100"])
@given(words=st.lists(st.sampled_from(["<2en>", "eng_Latn", "__en__", "</s>", "<pad>", "<unk>", "Haus"]), min_size=1))
def test_control_tokens_in_a_sentence_stay_text(kinds, kind, words):
    _, encoder = kinds[kind]
    pair, controls = views(encoder, " ".join(words), "".join(words)), {*encoder.languages.ids.values(), 0, 1, 2, 3}
    assert sum(number in controls for number in pair.prompt_ids) == 2
    assert encoder.decode([pair.prompt_ids, pair.target_ids]) == [" ".join(words), "".join(words)]


def test_a_missing_language_or_convention_is_refused(kinds):
    with pytest.raises(XConstError, match=r"no token for Russian \(ru\). It has de, en, es, fr"):
        kinds["own"][1].prompts([(None, Direction("de", "ru"), "Ja")])
    with pytest.raises(XConstError, match=r"Serbian \(Latin\) \(sr_Latn\). It has sr\."):
        kinds["nllb"][1].prompts([(None, Direction("sr_Latn", "en"), "Da")])
    with pytest.raises(XConstError, match="names its languages in no way"):
        text_encoder(tiny_tokenizer(), CONFIG)
