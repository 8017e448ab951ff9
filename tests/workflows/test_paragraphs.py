"""The command and `Translator` cut a line as the run's data was cut. `evaluate` does not."""

import shutil

import pytest

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.decoding.beams import Hypothesis
from llama_recipes_ext.translator.engine import Engine, stop_tokens
from tests.support import SAMPLE, lines, tiny_model, tiny_tokenizer, write_corpus, xconst

SENTENCES = [row["de"] for row in SAMPLE[:3]]
PARAGRAPH = " ".join(SENTENCES)


def paragraphs(rows):
    groups = [rows[start : start + 3] for start in range(0, len(rows), 3)]
    return [{code: " ".join(row[code] for row in group) for code in ("en", "de")} for group in groups]


def test_a_paragraph_is_its_sentences_translations(trained_run, tmp_path, decoded):
    translator = Translator.load(trained_run)
    expected = " ".join(translator.translate(SENTENCES, "de", "en", guard=False))
    assert translator.translate([PARAGRAPH, "\n".join(SENTENCES)], "de", "en", guard=False) == [expected] * 2
    (tmp_path / "in").write_text(f"{PARAGRAPH}\n\n", encoding="utf-8")
    command = {"model": trained_run, "input": tmp_path / "in", "output": tmp_path / "out", "guard": False}
    xconst("translate", **command, src="de", tgt="en")
    assert lines(tmp_path / "out") == [expected, ""]
    assert {request.text for request in decoded} == set(SENTENCES)

    decoded.clear()
    xconst("translate", **command, src="de", tgt="en", split_sentences=False, max_new_tokens=2)
    translator.translate([PARAGRAPH], "de", "en", split_sentences=False, guard=False, max_new_tokens=2)
    testset = write_corpus(tmp_path / "test.tsv", paragraphs(SAMPLE[:3]))
    options = {"directions": "de-en", "metrics": "chrf", "max_new_tokens": 2, "output_dir": tmp_path / "scores"}
    xconst("evaluate", model=trained_run, testset=testset, **options)
    assert [request.text for request in decoded] == [PARAGRAPH] * 3


def test_a_run_on_paragraphs_is_given_paragraphs_and_one_without_a_record_sentences(job, tmp_path, decoded):
    xconst(
        "finetune", **job | {"data_path": write_corpus(tmp_path / "a.tsv", paragraphs(SAMPLE[:60]))}, max_train_step=1
    )
    Translator.load(job["output_dir"]).translate([PARAGRAPH], "de", "en", guard=False, max_new_tokens=2)
    assert [request.text for request in decoded] == [PARAGRAPH]
    (job["output_dir"] / runs.LENGTHS).unlink()
    Translator.load(job["output_dir"]).translate([PARAGRAPH], "de", "en", guard=False, max_new_tokens=2)
    assert [request.text for request in decoded[1:]] == SENTENCES


def test_a_damaged_record_is_named(trained_run, tmp_path):
    (shutil.copytree(trained_run, tmp_path / "run") / runs.LENGTHS).write_text('{"portions": 1')
    with pytest.raises(XConstError, match=f"{runs.LENGTHS} is damaged"):
        Translator.load(tmp_path / "run")


def test_text_in_the_token_that_breaks_the_line_is_kept(trained_run):
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens([".\nFrench"])
    encoder = TextEncoder(tokenizer)
    engine = Engine(Translator.load(trained_run).backend.decoder, encoder, "gpt-mt")
    assert encoder.decode([[token] for token in encoder.line_breaks]) == ["\n", ".\nFrench"]
    assert (
        engine._translation(Hypothesis(encoder.sentences([" Bonjour"])[0], len(tokenizer) - 1), True).text == "Bonjour."
    )
    assert engine._translation(Hypothesis(encoder.sentences(["a\0b\u2028c"])[0], 1), True).text == "ab c"


def test_sentencepiece_has_a_line_break_too(real_data):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(real_data / "llama2-tokenizer")
    assert TextEncoder(tokenizer).line_breaks == [tokenizer.convert_tokens_to_ids("<0x0A>")]


def test_a_line_break_that_the_model_cannot_write_is_no_end_token():
    tokenizer = tiny_tokenizer()
    model, (plain,) = tiny_model(vocab_size=len(tokenizer)), TextEncoder(tokenizer).line_breaks
    tokenizer.add_tokens([".\nFrench"])
    ends = stop_tokens(model, TextEncoder(tokenizer), "gpt-mt")
    assert plain in ends and len(tokenizer) - 1 not in ends
