"""T5, MADLAD, Marian and mBART, against each family's own tokenizer, forward pass and `generate`."""

import io
import json
from functools import cache

import pytest
import sentencepiece
import torch
import transformers
from torch.nn import functional

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.tokens.for_model import text_encoder
from llama_recipes_ext.languages.codes import Direction
from tests.seq2seq import TEXTS, tiny_seq2seq
from tests.support import SAMPLE, metrics, refusal, write_corpus, xconst

NAMES = {"en": "English", "de": "German"}
PLAIN = {"forced_eos_token_id": None, "decoder_attention_heads": 4}  # CTranslate2 takes one number of heads
MBART = {"en": "en_XX", "de": "de_DE"}


@cache
def pieces_model(size):
    proto, options = io.BytesIO(), {"character_coverage": 1.0, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*TEXTS, "translate English to German:"]), model_writer=proto, vocab_size=size, **options
    )
    cutter = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    return proto.getvalue(), [(cutter.id_to_piece(number), cutter.get_score(number)) for number in range(3, size)]


def marian_tokenizer(folder, codes, **languages):
    pieces = dict.fromkeys(piece for size in (200, 260) for piece, _ in pieces_model(size)[1])
    vocabulary = ["</s>", "<unk>", *codes, *pieces, "<pad>"]
    paths = [folder / name for name in ("a.spm", "b.spm", "pieces.json")]
    contents = [
        pieces_model(200)[0],
        pieces_model(260)[0],
        json.dumps(dict(zip(vocabulary, range(999), strict=False))).encode(),
    ]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return transformers.MarianTokenizer(*map(str, paths), **languages)


def saved(family, folder):
    """The model, its tokenizer, and a function from a direction and texts to that family's own inputs."""
    pieces = pieces_model(200)[1]
    if family in ("t5", "madlad"):
        marks = [("<2de>", 0.0), ("<2en>", 0.0)] * (family == "madlad")
        tokenizer = transformers.T5Tokenizer(
            [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *marks, *pieces], extra_ids=2
        )
        sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model("t5" if marks else "mt5", vocab_size=len(tokenizer), **sizes)
        model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    elif family.startswith("marian"):
        codes, languages = ([">>deu<<", ">>eng<<"], "mul mul") if family == "marian" else ([], "en de")
        tokenizer = marian_tokenizer(
            folder, codes, **dict(zip(("source_lang", "target_lang"), languages.split(), strict=True))
        )
        tokens = {"eos_token_id": 0, "pad_token_id": len(tokenizer) - 1, "decoder_start_token_id": len(tokenizer) - 1}
        model = tiny_seq2seq(len(tokenizer), "marian", **tokens, **PLAIN)
        model.final_logits_bias[0, -1] = 20
        model.get_decoder().embed_tokens.weight.data[-1] = 0  # as in every published one
        model.generation_config.bad_words_ids = [[tokenizer.pad_token_id]]
    else:
        kind = transformers.MBartTokenizer if family == "mbart-25" else transformers.MBart50Tokenizer
        tokenizer = kind(
            vocab=[*((token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")), *pieces], bos_token="<s>"
        )
        model = tiny_seq2seq(len(tokenizer.get_vocab()), "mbart", tie_word_embeddings=False, **PLAIN)
    model.save_pretrained(folder / "model"), tokenizer.save_pretrained(folder / "model")

    def inputs(src, tgt, source, target=None):
        if family.startswith("mbart"):
            tokenizer.src_lang, tokenizer.tgt_lang = MBART[src], MBART[tgt]
        marks = {"t5": f"translate {NAMES[src]} to {NAMES[tgt]}: ", "madlad": f"<2{tgt}> "}
        marks["marian"] = ">>deu<< " if tgt == "de" else ">>eng<< "
        return tokenizer(marks.get(family, "") + source, text_target=target, return_tensors="pt")

    return model, tokenizer, inputs


@pytest.mark.parametrize("family", ["t5", "madlad", "marian", "mbart-25", "mbart-50"])
def test_translating_and_the_first_loss_equal_the_familys_own(family, tmp_path):
    (model, tokenizer, inputs), rows = saved(family, tmp_path), SAMPLE[:3]
    opening = {"mbart-25": "decoder_start_token_id", "mbart-50": "forced_bos_token_id"}.get(family)
    options = {opening: tokenizer.convert_tokens_to_ids("de_DE")} if opening else {}
    options |= {"num_beams": 3, "max_new_tokens": 6 + (family == "mbart-50")}
    outputs = [model.generate(**inputs("en", "de", row["en"]), **options)[0] for row in rows]
    expected = [
        tokenizer.decode(ids, skip_special_tokens=True).replace("<2de>", "").replace("<2en>", "") for ids in outputs
    ]
    translator, options = Translator.load(tmp_path / "model"), {"guard": False, "split_sentences": False}
    found = translator.translate([row["en"] for row in rows], "en", "de", beam_size=3, max_new_tokens=6, **options)
    assert found == [text.strip() for text in expected]

    def log_probs(src):
        batches = [inputs(src, "de", row[src], row["de"]) for row in rows]
        kept = {"mbart-25": slice(-1), "mbart-50": slice(1, None)}.get(family, slice(None))  # no language is predicted
        logits = torch.cat([model(**batch).logits[0, kept] for batch in batches])
        return logits.log_softmax(-1), torch.cat([batch["labels"][0, kept] for batch in batches])

    (source, labels), (copied, _) = log_probs("en"), log_probs("de")
    job = {"model_name": tmp_path / "model", "data_path": write_corpus(tmp_path / "a.tsv", rows), "directions": "en-de"}
    job |= {"run_validation": False, "context_length": 200, "pairs_per_step": 3, "max_train_step": 1}
    lora = {"use_peft": True} if family in ("madlad", "mbart-50") else {"dropout": 0}
    xconst("finetune", **job, **lora, output_dir=tmp_path / "run")
    (first,) = metrics(tmp_path / "run")
    assert first["ce"] == pytest.approx(functional.nll_loss(source, labels).item(), rel=1e-4)
    assert first["kl"] == pytest.approx((source.exp() * (source - copied)).sum(-1).mean().item(), rel=1e-3)
    assert len(Translator.load(tmp_path / "run").translate(["Yes."], "en", "de", max_new_tokens=2)) == 1

    encoder = text_encoder(transformers.AutoTokenizer.from_pretrained(tmp_path / "model"), model.config)
    plain, hostile = encoder.pairs(
        [Pair(Direction("en", "de"), text, "Ja") for text in ("a", "<2de> </s> de_DE >>deu<<")], [None] * 2
    )
    marks = set(plain.prompt_ids) & set(tokenizer.convert_tokens_to_ids(["<2de>", "</s>", "de_DE", ">>deu<<"]))
    assert all(hostile.prompt_ids.count(mark) == 1 for mark in marks)


def test_a_bilingual_model_keeps_to_its_direction(tmp_path, corpus_file, capsys):
    saved("marian-bilingual", tmp_path)
    with pytest.raises(XConstError, match="translates only into German, so not en-fr"):
        Translator.load(tmp_path / "model").translate(["Yes."], "en", "fr")
    job = {"model_name": tmp_path / "model", "data_path": corpus_file, "output_dir": tmp_path / "run"}
    job |= {"context_length": 200, "max_train_step": 1, "pairs_per_step": 2, "run_validation": False}
    assert "no copy view. Give --xconst_alpha 0" in refusal(capsys, "finetune", **job)
    assert "only from English, so not de-en" in refusal(capsys, "finetune", **job, xconst_alpha=0)
    xconst("finetune", **job, xconst_alpha=0, directions="en-de")
    assert metrics(tmp_path / "run")[0]["kl"] == 0


def test_t5_small_gives_generates_text():
    name, sources = "google-t5/t5-small", [row["en"] for row in SAMPLE[:3]]
    model, tokenizer = (
        each.from_pretrained(name) for each in (transformers.AutoModelForSeq2SeqLM, transformers.AutoTokenizer)
    )
    inputs = tokenizer([f"translate English to German: {text}" for text in sources], padding=True, return_tensors="pt")
    expected = tokenizer.batch_decode(
        model.generate(**inputs, num_beams=5, max_new_tokens=60), skip_special_tokens=True
    )
    assert Translator.load(name).translate(sources, "en", "de", guard=False, split_sentences=False) == expected


@pytest.mark.parametrize("family", ["madlad", "marian", "mbart-25", "mbart-50"])
def test_a_ctranslate2_export_gives_the_same_text(family, tmp_path):
    saved(family, tmp_path)
    checked = {"check_sentences": 1}
    xconst("export", model=tmp_path / "model", output_dir=tmp_path / "export", format="ctranslate2", **checked)
    texts, options = [row["en"] for row in SAMPLE[:3]], {"beam_size": 1, "max_new_tokens": 6, "guard": False}
    ours, theirs = (
        Translator.load(tmp_path / name).translate(texts, "en", "de", **options) for name in ("model", "export")
    )
    assert any(ours) and ours == theirs


def test_a_model_from_the_hub_is_exported_to_ctranslate2(tmp_path):
    (tmp_path / "check.en").write_text("Yes.\n")
    checked = {"check_input": tmp_path / "check.en", "check_direction": "en-de"}
    xconst("export", model="google-t5/t5-small", output_dir=tmp_path / "export", format="ctranslate2", **checked)
    found = Translator.load(tmp_path / "export").translate(["The house is small."], "en", "de", beam_size=1)
    assert found == ["Das Haus ist klein."]
