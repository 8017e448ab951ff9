"""Holding the search to codes and terms, with random models and made-up ones."""

import re
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from llama_recipes_ext import Translator
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.spelling import Spelling
from llama_recipes_ext.decoding.beams import Candidates, Job
from llama_recipes_ext.decoding.constraints.constraint import Constraint
from llama_recipes_ext.decoding.constraints.demands import Demands
from llama_recipes_ext.decoding.search import beam_search
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.documents.terms import Term
from tests.seq2seq import m2m100_tokenizer, nllb_tokenizer, own_tokenizer, save_seq2seq
from tests.support import DEVICES, save_tiny, tiny_tokenizer

PLACEHOLDERS = ["%s", "%d", "%(name)s", "%1$s", "{0}", "{count}", "{{user}}", "[X1X]"]
WORDS = st.sampled_from(["Save", "the file", "now", "open it"])
MARKUP = st.recursive(
    WORDS | st.sampled_from([*PLACEHOLDERS, "<br/>"]),
    lambda inner: st.builds(
        lambda name, parts: (f"<{name}>{{}}</{name}>" if name else "{}").format(" ".join(parts)),
        st.sampled_from(["", "b", "a", "uicontrol"]),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=5,
)
TEXTS = ["Click <b>Save <i>all</i></b> to keep %(name)s.", "Page %d of %s", "Hello {{user}}, [X1X] is {count} days old"]


def structure(text):
    """By an XML parser and plain counting: each element's path, and the placeholders."""

    def paths(element, above):
        return [
            f"{above}/{element.tag}",
            *(path for child in element for path in paths(child, f"{above}/{element.tag}")),
        ]

    tags_only = "".join(re.findall(r"<[^>]*>?", text))
    found = re.findall("|".join(map(re.escape, PLACEHOLDERS)), text)
    in_order = [each for each in found if each in ("%s", "%d")]
    return Counter(paths(ElementTree.fromstring(f"<root>{tags_only}</root>"), "")), Counter(found), in_order


@pytest.fixture(scope="module")
def random_translator(tmp_path_factory):
    return Translator.load(save_tiny(tmp_path_factory.mktemp("random")), device="cpu")


@settings(max_examples=12)
@given(st.lists(MARKUP, min_size=1, max_size=4), st.sampled_from([1, 3]))
def test_a_random_model_writes_every_code_in_its_nesting(random_translator, parts, beam_size):
    texts = [f"First <b>this</b> {part} too" for part in parts]
    found = random_translator.translations(texts, "en", "de", beam_size=beam_size, max_new_tokens=8)
    assert not any(each.untranslated for each in found)
    assert [structure(each.text) for each in found] == list(map(structure, texts))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["llama", "gpt_neox"])
@pytest.mark.parametrize("beam_size", [1, 4])
def test_every_kind_of_search_obeys(tmp_path, family, beam_size, device):
    save_tiny(tmp_path, family)
    options = {"beam_size": beam_size, "max_new_tokens": 6}
    found = Translator.load(tmp_path, device=device).translations(TEXTS, "en", "de", **options)
    assert not any(each.untranslated for each in found)
    assert [structure(each.text)[1:] for each in found] == [structure(text)[1:] for text in TEXTS]
    assert structure(found[0].text) == structure(TEXTS[0])


def test_an_encoder_decoder_obeys_or_leaves_untranslated_what_its_vocabulary_cannot_spell(tmp_path):
    save_seq2seq(tmp_path, own_tokenizer())
    texts = ["Click <b>Save <i>all</i></b> now", "Hello {user}"]
    tagged, unspellable = Translator.load(tmp_path, device="cpu").translations(texts, "en", "de", max_new_tokens=6)
    assert not tagged.untranslated and structure(tagged.text) == structure(texts[0])
    assert (unspellable.text, unspellable.fault) == (texts[1], "markup")


def test_constrained_and_plain_lines_share_a_batch_and_change_nothing_for_each_other(random_translator):
    texts, options = [TEXTS[0], "Good morning", TEXTS[1], "Thank you"], {"max_new_tokens": 10, "guard": False}
    alone = [random_translator.translate([text], "en", "de", **options)[0] for text in texts]
    assert random_translator.translate(texts, "en", "de", **options) == alone
    assert random_translator.translate(texts, "en", "de", batch_size=2, **options) == alone


@pytest.mark.parametrize("kind", ["bytes", "nllb", "m2m100", "llama"])
def test_spelling_agrees_with_the_tokenizer(tmp_path, request, kind):
    from llama_recipes_ext.data.tokens.piece_tables import M2M100Encoder

    text = "Die Tür ist offen." if kind in ("nllb", "m2m100") else "Tür <s> %(n)s 世界 🙂"
    if kind == "m2m100":
        encoder = M2M100Encoder(m2m100_tokenizer(tmp_path))
    elif kind == "llama":
        folder = request.getfixturevalue("real_data") / "llama2-tokenizer"
        encoder = TextEncoder(transformers.AutoTokenizer.from_pretrained(folder))
    else:
        encoder = TextEncoder(nllb_tokenizer() if kind == "nllb" else tiny_tokenizer())
    (tokens,) = encoder.sentences([text])
    assert b"".join(encoder.spelling[token] for token in [*tokens, encoder.end_id]).decode().strip() == text


class Bigrams:
    """A `BeamModel` for one sentence, whose next word depends on the last alone."""

    def __init__(self, likely):
        self.pieces = ["", *sorted({piece for pair in likely for piece in pair} - {""})]
        self.table = np.full((len(self.pieces),) * 2, 1e-6)
        for (last, following), chance in likely.items():
            self.table[self.pieces.index(last), self.pieces.index(following)] = chance

    def translate(self, source, terms=(), beam_size=5):
        spelling = Spelling(dict(list(enumerate(self.pieces))[1:]), is_byte_level=False)
        self.beam_size = beam_size
        job = Job([0], 30, constraint=Constraint(Demands(Skeleton(source), terms), spelling, [0]))
        ((_, found),) = beam_search(self, [job], beam_size, [0])
        return "".join(self.pieces[token] for token in found.tokens), found.score

    def admit(self, waiting, count):
        return self.step(None, np.zeros((1, self.beam_size), int))

    def step(self, parents, tokens):
        log_probs = np.log(self.table[tokens]).astype(np.float32)
        return Candidates(log_probs, np.broadcast_to(np.arange(len(self.pieces)), log_probs.shape))

    def keep(self, order):
        pass


SENTENCE = {("", "Ich"): 0.9, ("Ich", " sehe"): 0.9, (" sehe", " Platz"): 0.9, (" Platz", "."): 0.9, (".", ""): 0.9}


def test_a_code_that_the_model_would_drop_goes_where_it_costs_least_and_the_score_stays_the_models():
    model = Bigrams(SENTENCE | {(" sehe", " %"): 0.001, (" %", "d"): 0.5, ("d", " Platz"): 0.5, (" %", "s"): 0.5})
    text, score = model.translate("I see %d space.")
    assert text == "Ich sehe %d Platz."
    assert score == pytest.approx(np.log([0.9, 0.9, 0.001, 0.5, 0.5, 0.9, 0.9]).mean(), abs=1e-5)


def test_a_code_that_the_model_would_invent_is_left_out():
    model = Bigrams(SENTENCE | {(" sehe", " %"): 0.99, (" %", "s"): 0.99, ("s", " Platz"): 0.99})
    assert model.translate("I see space.")[0] == "Ich sehe Platz."


def test_an_unlikely_term_replaces_the_models_own_word_with_the_ending_that_the_model_wants():
    likely = {(" sehe", " Spei"): 0.0001, (" Spei", "cher"): 0.5, ("cher", "n"): 0.9, ("n", "."): 0.9}
    assert Bigrams(SENTENCE | likely).translate("I see storage.", [Term("storage", ("Speicher",))])[0] == (
        "Ich sehe Speichern."
    )


def test_a_term_is_not_tacked_on_after_the_end():
    model = Bigrams(SENTENCE | {(".", " Speicher"): 0.05, (" Speicher", ""): 0.9})
    assert model.translate("I see storage.", [Term("storage", ("Speicher",))], beam_size=1)[0] == "Ich sehe Platz."
