"""Encoder-decoder models in our beam search, against transformers' `generate` on one sentence at a time."""

import random

import pytest
import torch
from peft import LoraConfig, get_peft_model

from llama_recipes_ext import Translator
from llama_recipes_ext.decoding import searched_model
from llama_recipes_ext.decoding.beams import Job
from llama_recipes_ext.decoding.decoder import Decoder
from llama_recipes_ext.errors import XConstError
from tests import seq2seq
from tests.decoding.test_search import decoded, decoder_for
from tests.support import DEVICES, SAMPLE

ENDS = list(range(2, 12))  # many, so that a random model ends at all sorts of lengths


def random_jobs(count=8, longest=20, exact=False):
    draw = random.Random(0)
    sources = [[*draw.choices(range(12, 96), k=draw.choice([1, 5, 12, 30, 90])), 2] for _ in range(count)]
    return [
        Job(source, draw.randint(2, longest), exact, first=20 + number)
        if number % 2
        else Job(source, draw.randint(1, longest), exact)
        for number, source in enumerate(sources)
    ]


def generated(model, jobs, beam_size):
    results = []
    for job in jobs:
        lengths = {"max_new_tokens": job.budget, "min_new_tokens": job.budget * job.exact}
        tokens = {"eos_token_id": ENDS, "forced_bos_token_id": job.first, "forced_eos_token_id": None}
        source = torch.tensor([job.prompt], device=model.device)
        output = model.generate(source, num_beams=beam_size, **lengths, **tokens)[0, 1:].tolist()
        results.append((output[:-1], True) if output[-1] in ENDS else (output, False))
    return results


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize("family", ["m2m_100", "mbart"])  # the second goes through `generate` in batches
def test_equals_generate_at_any_batch_size(family, beam_size, device):
    model, jobs = seq2seq.tiny_seq2seq(96, family, tie_word_embeddings=False).to(device), random_jobs()
    expected, decoder = generated(model, jobs, beam_size), decoder_for(model, ends=ENDS)
    assert {ended for _, ended in expected} == {True, False}
    assert decoder.fast == (family == "m2m_100")
    for batch_size in (1, 3, None):
        assert decoded(decoder, jobs, beam_size, batch_size) == expected


def test_growth_eviction_latecomers_and_graph_padding_change_nothing(monkeypatch):
    class Replayed:
        def __init__(self, device):
            self.forget = lambda: None

        def __call__(self, step, *inputs):
            return step(*inputs)

    model, jobs = seq2seq.tiny_seq2seq(96, tie_word_embeddings=False), random_jobs(9, longest=90, exact=True)
    expected = generated(model, jobs, 3)
    monkeypatch.setattr(searched_model, "Graphs", Replayed)
    for graphs, slots in ((False, 260), (True, 2000)):
        decoder, late = decoder_for(model, memory=1024 * slots, ends=ENDS), iter(jobs[3:])
        decoder.graphs = graphs
        results = dict(decoder.decode(jobs[:3], 3, None, lambda late=late: list(filter(None, [next(late, None)]))))
        assert [(results[number].tokens, results[number].ended) for number in range(9)] == expected


def test_a_model_in_training_decodes_with_its_adapter_and_is_left_as_it_was():
    lora = LoraConfig(target_modules="all-linear", init_lora_weights=False)
    model = get_peft_model(seq2seq.tiny_seq2seq(96, tie_word_embeddings=False), lora).get_base_model().eval()
    jobs = random_jobs(4)
    found = decoded(Decoder(model, ENDS, torch.float32, 2**24, graphs=False), jobs, 2)
    assert found == generated(model, jobs, 2)
    with torch.autocast("cpu", torch.bfloat16):
        rounded = decoded(Decoder(model, ENDS, torch.bfloat16, 2**24, graphs=False), jobs, 2)
    assert [tokens[0] for tokens, _ in rounded[1::2]] == [21, 23]


@pytest.fixture(scope="module")
def nllb(tmp_path_factory):
    tokenizer, folder = seq2seq.nllb_tokenizer(), tmp_path_factory.mktemp("nllb")
    model = seq2seq.save_seq2seq(folder, tokenizer)
    return tokenizer, model, Translator.load(folder, device="cpu")


def test_an_nllb_folder_translates_as_its_manual_says(nllb):
    (tokenizer, model, translator), texts = nllb, [row["de"] for row in SAMPLE[:4]]
    tokenizer.src_lang = "deu_Latn"
    options = {"forced_bos_token_id": tokenizer.convert_tokens_to_ids("zho_Hans"), "num_beams": 5, "max_new_tokens": 13}
    outputs = [model.generate(**tokenizer(text, return_tensors="pt"), **options)[0] for text in texts]
    expected = [tokenizer.decode(output, skip_special_tokens=True).strip() for output in outputs]
    assert translator.translate(texts, src="de", tgt="zh", max_new_tokens=12) == expected and len(set(expected)) > 1


def test_source_and_translation_each_have_the_whole_limit(nllb):
    translate = nllb[2].translate
    assert translate(["a " * 254], src="en", tgt="de", beam_size=1)[0]
    with pytest.raises(XConstError, match="limit of 256"):
        translate(["a " * 255], src="en", tgt="de", max_new_tokens=3)
    with pytest.raises(XConstError, match="takes no prompt"):
        translate(["a"], src="en", tgt="de", prompt_type="t-enc")
