"""`xconst finetune` on encoder-decoder models."""

from itertools import product

import peft
import pytest
import transformers

from llama_recipes_ext import Translator
from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.training.checkpointing.checkpoints import saved_steps
from llama_recipes_ext.translator.engine import Engine
from tests import seq2seq
from tests.support import SAMPLE, assert_same_run, finish, flags, launch, metrics, refusal, write_corpus, xconst
from tests.training.test_seq2seq import plain_loss
from tests.workflows.test_faults import hooked
from tests.workflows.test_training_options import record

TINY = {"architecture": "2E1D", "model_width": 64, "mixed_precision": False}
ROWS = sorted(SAMPLE[:99], key=lambda row: len(row["en"]))[:5]


DIGITS = {"en": "one two three four five", "de": "eins zwei drei vier fünf", "fr": "un deux trois quatre cinq"}
NUMBERS = [
    {language: " ".join(words.split()[digit] for digit in number) for language, words in DIGITS.items()}
    for number in product(range(5), repeat=3)
]
UNSEEN = NUMBERS[7::13]


@pytest.fixture(scope="module")
def scratch_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch")
    data = write_corpus(folder / "rows.tsv", [row for row in NUMBERS if row not in UNSEEN], ("en", "de", "fr"))
    job = {"data_path": data, "directions": "en-de,en-fr", "vocab_size": 384, "run_validation": False}
    xconst(
        "finetune", **TINY | job, output_dir=folder / "run", pairs_per_step=23, num_epochs=30, lr=0.006, warmup_steps=60
    )
    return folder / "run"


def test_a_model_from_scratch_translates_unseen_sentences_also_in_plain_transformers(scratch_run):
    sources, translator = [row["en"] for row in UNSEEN], Translator.load(scratch_run, device="cpu")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(scratch_run)
    tokenizer = transformers.AutoTokenizer.from_pretrained(scratch_run)
    for language in ("de", "fr"):
        inputs = tokenizer([f"{source} <2{language}>" for source in sources], padding=True, return_tensors="pt")
        plain = tokenizer.batch_decode(model.generate(**inputs), skip_special_tokens=True)
        assert plain == translator.translate(sources, "en", language, beam_size=1)
        assert sum(text == row[language] for text, row in zip(plain, UNSEEN, strict=True)) >= 6, plain
    settings = record(scratch_run)["settings"]
    assert (settings["optimizer"], settings["lr_schedule"]) == ("radam", "inverse_sqrt")
    assert model.lm_head.weight is model.model.shared.weight and model.config.vocab_size == len(tokenizer)


def test_a_run_trains_further_in_the_languages_that_it_has(scratch_run, tmp_path, capsys):
    job = {"model_name": scratch_run, "output_dir": tmp_path / "run", "directions": "de-en", "num_epochs": 2}
    spanish = {"data_path": write_corpus(tmp_path / "es.tsv", ROWS, ("en", "es")), "directions": "en-es"}
    assert "no token for Spanish" in refusal(capsys, "finetune", **job | spanish)
    xconst("finetune", **job, data_path=write_corpus(tmp_path / "de.tsv", ROWS), lr=1e-3, dropout=0)
    first, second = metrics(tmp_path / "run")
    assert second["loss"] < first["loss"] and record(tmp_path / "run")["directions"] == ["de-en", "en-de", "en-fr"]


@pytest.mark.parametrize("kind", ["nllb", "m2m100"])
def test_published_conventions_train_without_scoring_the_language_token(tmp_path, kind):
    tokenizer = seq2seq.nllb_tokenizer() if kind == "nllb" else seq2seq.m2m100_tokenizer(tmp_path)
    model, run = seq2seq.save_seq2seq(tmp_path / "base", tokenizer), tmp_path / "run"
    data = {"data_path": write_corpus(tmp_path / "a.tsv", ROWS), "directions": "en-de", "context_length": 256}
    steady = {"use_peft": True, "lora_dropout": 0} if kind == "nllb" else {"dropout": 0}
    xconst("finetune", model_name=tmp_path / "base", output_dir=run, **data | steady, num_epochs=2, lr=1e-3)

    def ids(text, language):
        tokenizer.src_lang = {"en": "eng_Latn", "de": "deu_Latn"}[language] if kind == "nllb" else language
        return tokenizer(text)["input_ids"]

    pairs = [EncodedPair(ids(row["en"], "en"), ids(row["de"], "de"), ids(row["de"], "de")) for row in ROWS]
    expected, first = plain_loss(model, pairs, 0.1, forced=1), metrics(run)[0]
    assert [first[key] for key in ("loss", "ce", "kl")] == pytest.approx([value.item() for value in expected], 1e-4)
    plain = peft.AutoPeftModelForSeq2SeqLM if kind == "nllb" else transformers.AutoModelForSeq2SeqLM
    assert plain_loss(plain.from_pretrained(run), pairs, 0.1, forced=1)[0] < expected[0]
    assert len(Translator.load(run, device="cpu").translate(["Yes."], "en", "de", max_new_tokens=3)) == 1


def test_sharded_ranks_killed_and_resumed_alone_equal_one_process(tmp_path):
    job = TINY | {"data_path": write_corpus(tmp_path / "a.tsv", SAMPLE[:9]), "output_dir": tmp_path / "run"}
    job |= {"validation_path": write_corpus(tmp_path / "b.tsv", SAMPLE[20:22]), "validation_samples": 1}
    job |= {"pairs_per_step": 7, "num_epochs": 4, "save_every": 4, "keep_best": True, "sampling_temperature": 5}
    script = hooked(tmp_path, "before(stepper.Stepper, 'train', 10, die)")
    output = finish(launch(2, *flags(**job, sharding_strategy="FULL_SHARD", token_budget=200), script=script), None)
    assert "sharded over 2 ranks" in output and output.count("Training a vocabulary") == 1
    assert (saved_steps(job["output_dir"]), saved_steps(job["output_dir"], "best")) == ([8], [9])
    xconst("finetune", **job)
    xconst("finetune", **job | {"output_dir": tmp_path / "alone"})
    assert_same_run(job["output_dir"], tmp_path / "alone")
    assert "validation_chrf" in metrics(job["output_dir"])[2]
    assert record(job["output_dir"])["best"] == pytest.approx(record(tmp_path / "alone")["best"])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"architecture": "12E"}, "such as 12E6D"),
        ({"model_width": 100}, "multiple of 64"),
        ({"model_name": "some/model"}, "starts from nothing"),
        ({"architecture": None}, "need --architecture"),
        ({"compile": True}, "--compile is for decoder-only"),
        ({"architecture": "99E9D", "model_width": 8192}, "a smaller --model_width"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(corpus_file, tmp_path, capsys, wrong, message):
    assert message in refusal(capsys, "finetune", **TINY | wrong, data_path=corpus_file, output_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_plural_term_is_shown_as_an_example_or_else_in_the_source(scratch_run, trained_run, monkeypatch):
    def prompt_of(run):
        translator, jobs, made = Translator.load(run), [], Engine.jobs
        with monkeypatch.context() as patch:
            patch.setattr(Engine, "jobs", lambda *given: jobs.extend(new := made(*given)) or new)
            translator.translate("one box two boxes", "en", "de", glossary={"box": "Kiste"}, guard=False)
        return translator.backend.encoder.decode([jobs[-1].prompt])[0]

    assert "one Kiste two Kistes" in prompt_of(scratch_run)
    example, _, _ = prompt_of(trained_run).partition("one Kiste two boxes")
    assert "box\n" in example and example.count("Kiste") == 1
