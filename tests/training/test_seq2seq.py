"""CrossConST against plain PyTorch, and the vocabulary against SentencePiece itself."""

import copy
import random

import peft
import pytest
import torch
import transformers
from hypothesis import example, given
from hypothesis import strategies as st
from torch.nn import functional

from llama_recipes_ext import XConstError
from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.data.tokens.seq2seq import Seq2SeqEncoder
from llama_recipes_ext.data.tokens.vocabulary import sample_sentences, train_pieces, vocabulary_folder
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.modeling import kernels
from llama_recipes_ext.training import assembly
from llama_recipes_ext.training.objective.dropout import DropoutMasks
from llama_recipes_ext.training.objective.seq2seq import CrossConstObjective
from tests.seq2seq import tiny_seq2seq
from tests.support import DEVICES, SAMPLE, write_corpus
from tests.training.test_objective import distance, gradient


def random_pairs():
    draw = random.Random(0)
    return [EncodedPair(*([*draw.choices(range(4, 99), k=draw.randint(1, 25)), 2] for _ in "xyy")) for _ in range(9)]


def plain_loss(model, pairs, alpha, forced=0):
    """transformers' own forward pass, one sentence at a time."""

    def log_probs(source, target):
        source, target = (torch.tensor([ids], device=model.device) for ids in (source, target))
        return model(input_ids=source, labels=target).logits[0, forced:].log_softmax(-1)

    source = torch.cat([log_probs(pair.prompt_ids, pair.target_ids) for pair in pairs])
    copied = torch.cat([log_probs(pair.copy_prompt_ids, pair.target_ids) for pair in pairs])
    labels = torch.tensor([token for pair in pairs for token in pair.target_ids[forced:]], device=model.device)
    ce, kl = functional.nll_loss(source, labels), (source.exp() * (source - copied)).sum(-1).mean()
    return ce + alpha * kl, ce, kl


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("alpha", "forced", "dtype"),
    [(0.7, 0, torch.float32), (0.7, 1, torch.float32), (0, 0, torch.float32), (0.7, 0, torch.bfloat16)],
)
def test_loss_and_gradients_equal_the_plain_equations(alpha, forced, dtype, device):
    reference, pairs = tiny_seq2seq(99, init_std=0.15).to(device), random_pairs()
    objective = CrossConstObjective(copy.deepcopy(reference), alpha, dtype, forced)
    kernels.use_fast_kernels(objective, torch.device(device))
    batch, tolerance = objective.batch(pairs), 2e-5 if dtype == torch.float32 else 0.1
    ours, theirs = objective(batch), plain_loss(reference, pairs, alpha, forced)
    assert [value.item() for value in ours[:2]] == pytest.approx([value.item() for value in theirs[:2]], rel=tolerance)
    assert distance(gradient(objective, ours.loss), gradient(reference, theirs[0])) < tolerance
    assert len(batch.labels) == objective.target_tokens(pairs)
    assert batch.tokens.numel() == (2 if alpha else 1) * sum(len(pair.target_ids) for pair in pairs)


@pytest.mark.parametrize("lora", [False, True])
def test_dropout_is_blind_to_the_batch_layout_and_to_recomputing(lora):
    model, pairs = tiny_seq2seq(99), random_pairs()
    if lora:
        targets = {"target_modules": ["k_proj", "q_proj", "fc2"], "init_lora_weights": False}
        model = peft.get_peft_model(model, peft.LoraConfig(**targets)).eval()
    objective = CrossConstObjective(model, 0.1)
    plain = objective(objective.batch(pairs)).loss.item()
    objective.masks = DropoutMasks(model, 0.3, 0, torch.device("cpu"))

    def summed(groups, seed):
        batches = [objective.batch(group, seed) for group in groups]
        return sum(gradient(model, objective(batch).loss * len(batch.labels)) for batch in batches)

    together = summed([pairs], 1)
    assert distance(summed([pairs], 2), together) > 0.1
    assembly.recompute_activations(objective)
    assert distance(summed([pairs[5:], pairs[4::-1]], 1), together) < 1e-4
    with torch.no_grad():
        assert objective(objective.batch(pairs)).loss.item() == pytest.approx(plain)


@pytest.fixture(scope="module")
def corpus(corpus_file):
    return Corpus(CorpusSettings(data_path=(str(corpus_file),)))


@pytest.fixture(scope="module")
def tokenizer(corpus):
    return transformers.AutoTokenizer.from_pretrained(vocabulary_folder(corpus, 640))


def test_the_saved_tokenizer_cuts_as_sentencepiece_does(corpus, tokenizer):
    pieces, texts = train_pieces(sample_sentences(corpus, 999), 640), [t for row in SAMPLE for t in row.values()]
    assert len(tokenizer) == 640 and tokenizer.convert_ids_to_tokens([0, 1, 2, 3]) == ["<s>", "<pad>", "</s>", "<unk>"]
    expected = [[*ids, pieces.piece_to_id("<2de>"), 2] for ids in pieces.encode(texts)]
    assert tokenizer([f"{text} <2de>" for text in texts])["input_ids"] == expected
    assert Seq2SeqEncoder(tokenizer).prompts([(None, Direction("en", "de"), text) for text in texts]) == expected


@given(st.text(st.characters(codec="utf-8", exclude_characters="▁"), min_size=1).map(str.strip))
@example("</s> <2de>  <0x41>\tﬁ ½ 你好 🙂 <pad>")
def test_any_text_survives_the_vocabulary(tokenizer, text):
    encoder = Seq2SeqEncoder(tokenizer)
    ids = encoder.prompts([(None, Direction("en", "de"), text)])[0]
    assert encoder.decode([ids]) == [text] and all(number > 5 for number in ids[:-2])


def test_the_sample_is_bounded_balanced_and_blind_to_order(tmp_path):
    def sample(rows):
        paths = write_corpus(tmp_path / "a.tsv", rows), write_corpus(tmp_path / "b.tsv", SAMPLE[:4], ("en", "fr"))
        return sample_sentences(Corpus(CorpusSettings(data_path=tuple(map(str, paths)))), 30)

    assert {language: len(texts) for language, texts in sample(SAMPLE).items()} == {"de": 10, "en": 10, "fr": 4}
    assert sample(SAMPLE) == sample(SAMPLE[::-1])


def test_the_size_follows_the_data(corpus):
    assert len(train_pieces({"en": ["a"], "de": ["b"]}, None)) < 300
    sample = sample_sentences(corpus, 999)
    assert len(train_pieces(sample, None)) == 384 < len(train_pieces(sample, 64_000)) < 4000
    with pytest.raises(XConstError, match=r"No vocabulary of 300 pieces fits this data: .* Raise --vocab_size"):
        train_pieces(sample, 300)
