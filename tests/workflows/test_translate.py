"""`xconst translate` and `Translator`."""

import gzip
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import transformers

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.translator.engine import Engine
from llama_recipes_ext.translator.journal import journaled
from llama_recipes_ext.workflows.translate import command as translate
from llama_recipes_ext.workflows.translate import work
from tests.support import SAMPLE, finish, flags, launch, lines, refusal, save_tiny, xconst

GERMAN = [row["de"] for row in SAMPLE[:8]]


@pytest.fixture(scope="module")
def translator(trained_run):
    return Translator.load(trained_run, device="cpu")


@pytest.fixture
def command(trained_run, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(GERMAN), encoding="utf-8")
    paths = {"model": trained_run, "input": tmp_path / "in.txt", "output": tmp_path / "out.txt"}
    return paths | {"src": "German", "tgt": "EN", "device": "cpu"}


def test_an_untuned_model_gives_the_text_of_generate_up_to_the_line_break():
    name, texts = "HuggingFaceTB/SmolLM2-135M", ["Guten Morgen.", 'Er sagte: "Ja"', GERMAN[0]]
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    tokenizer, expected = transformers.AutoTokenizer.from_pretrained(name), []
    ends = [0, *(token for token in range(len(tokenizer)) if "\n" in tokenizer.decode([token]))]
    for text in texts:
        prompt = tokenizer(f"Translate this from German into English:\nGerman: {text}\nEnglish:", return_tensors="pt")
        output = model.generate(**prompt, num_beams=5, min_new_tokens=1, max_new_tokens=20, eos_token_id=ends)
        expected.append(tokenizer.decode(output[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True))
    assert all("\n" in text for text in expected)
    ours = Translator.load(name, device="cpu").translations(texts, "de", "en", max_new_tokens=20, guard=False)
    assert [(each.text, each.fault) for each in ours] == [(text.partition("\n")[0].strip(), None) for text in expected]


def test_the_runs_own_template_is_the_default(translator):
    own = translator.translate(GERMAN, "de", "en")
    assert own == translator.translate(GERMAN, "de", "en", prompt_type="t-dec", batch_size=3)
    assert own != translator.translate(GERMAN, "de", "en", prompt_type="gpt-mt")


@pytest.mark.parametrize("family", ["llama", "gpt_neox"])
def test_the_models_sampling_settings_are_ignored(tmp_path, family):
    model = save_tiny(tmp_path, family)
    plain = Translator.load(model).translate(GERMAN, "de", "en", max_new_tokens=8)
    settings = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 3.0, "eos_token_id": 1}
    (model / "generation_config.json").write_text(json.dumps(settings))
    assert Translator.load(model).translate(GERMAN, "de", "en", max_new_tokens=8) == plain


def test_pivoting_equals_two_calls_and_goes_into_english_once(translator, decoded):
    plain = partial(translator.translate, max_new_tokens=12, guard=False)
    both = plain(GERMAN * 2, "de", ["fr"] * 8 + ["es"] * 8, pivot="English")
    assert sum(request.direction.tgt == "en" for request in decoded) == 8
    english = plain(GERMAN, "de", "en")
    assert both == [text for tgt in ("fr", "es") for text in plain(english, "en", tgt)]
    assert plain(GERMAN, "de", "en", pivot="en") == english


def test_warnings_name_the_cut_line_and_the_untrained_language(translator, caplog):
    assert translator.translate(["", GERMAN[0]], "de", "fr", max_new_tokens=2)[1]
    assert "line 2: the translation was cut" in caplog.text and "never trained on French" in caplog.text


def test_the_budget_grows_with_the_source_which_is_never_cut(translator, decoded):
    translator.translate(["Ja.", "Ja, " * 30], "de", "en", guard=False)
    short, long = translator.backend.jobs(decoded, translate.TranslateSettings(src="de", tgt="en"))
    assert long.budget > short.budget + 100
    assert translator.backend.encoder.decode([long.prompt]) == [("Ja, " * 30).strip() + "\nEnglish:"]
    with pytest.raises(XConstError, match=r"line 2: .* limit of 512\. Split"):
        translator.translate(["Ja.", "Ja, " * 200], "de", "en")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"beam": 2}, "Did you mean beam_size"), ({"tgt": "xx"}, "not a language"), ({"texts": [None]}, "not text")],
)
def test_bad_arguments(translator, arguments, message):
    with pytest.raises(XConstError, match=message):
        translator.translate(**{"texts": ["Ja."], "src": "de", "tgt": "en"} | arguments)


def test_threads_may_share_a_translator(translator):
    with ThreadPoolExecutor(4) as threads:
        apart = list(threads.map(lambda text: translator.translate([text], "de", "en")[0], GERMAN))
    assert apart == translator.translate(GERMAN, "de", "en")


def test_line_n_answers_line_n_in_a_windows_file(translator, command, tmp_path, monkeypatch):
    monkeypatch.setattr(work, "WINDOW", 2)
    texts = [GERMAN[0], "", "  ", "eins\u2028zwei\x85drei", "NA", GERMAN[0]]
    command["input"] = tmp_path / "in.txt.gz"
    command["input"].write_bytes(gzip.compress("\r\n".join(texts).encode("utf-8-sig")))
    xconst("translate", **command)
    assert lines(command["output"]) == translator.translate(texts, "de", "en")
    assert [bool(line) for line in lines(command["output"])] == [True, False, False, True, True, True]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "in.txt.gz", "out.txt"]


def test_a_pipe_gets_each_answer_before_it_ends(translator, trained_run):
    words = ["llama_recipes_ext", "translate", *flags(model=trained_run, src="de", tgt="en")]
    process = launch(0, *words, script="-m", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    for text in GERMAN[:2]:
        print(text, file=process.stdin, flush=True)
        assert [process.stdout.readline().rstrip("\n")] == translator.translate([text], "de", "en")
    assert finish(process) == ""


KILLED_AFTER_FIVE = """
import itertools, os, sys
from llama_recipes_ext.cli import main
from llama_recipes_ext.translator.engine import Engine
answer = Engine.answer
def dying(*args):
    yield from itertools.islice(answer(*args), 5)
    os.kill(os.getpid(), 9)
Engine.answer = dying
main(sys.argv[1:])
"""


def test_after_kill_9_only_the_rest_is_translated_and_only_by_the_same_model(translator, command, decoded, tmp_path):
    command |= {"model": shutil.copytree(command["model"], tmp_path / "run"), "guard": False}
    command["output"].write_text("earlier\n")
    finish(launch(0, KILLED_AFTER_FIVE, "translate", *flags(**command), script="-c"), -9)
    assert lines(command["output"]) == ["earlier"]
    journal = {path: path.read_bytes() for path in tmp_path.glob(".out.txt.journal*")}
    xconst("translate", **command)
    assert len(decoded) == 3
    for path, content in journal.items():
        path.write_bytes(content)
    resumed = lines(command["output"])
    save_tiny(command["model"], seed=1)
    xconst("translate", **command)
    assert len(decoded) == 3 + 8
    assert resumed == translator.translate(GERMAN, "de", "en", guard=False) != lines(command["output"])


def test_refusals_leave_no_output(command, capsys, tmp_path):
    assert "is the input file" in refusal(capsys, "translate", **command | {"output": command["input"]})
    assert "no file" in refusal(capsys, "translate", **command | {"input": tmp_path / "missing"})
    with journaled(None, tmp_path / ".out.txt.journal", [""]):
        assert "another job" in refusal(capsys, "translate", **command)
    command["input"].write_text("Ja.\n" + "Ja, " * 200)
    assert "in.txt, line 2" in refusal(capsys, "translate", **command)
    assert not command["output"].exists()


def test_lines_that_a_pipe_already_holds_are_decoded_together(trained_run, monkeypatch, capfd):
    reading, writing = os.pipe()
    os.write(writing, "".join(f"Satz {number}\n" for number in range(20)).encode())
    sizes, answer = [], Engine.answer

    def answering(self, requests, settings):
        os.close(writing)  # it stays open until the first answer
        sizes.append(len(requests))
        return answer(self, requests, settings)

    monkeypatch.setattr(Engine, "answer", answering)
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        xconst("translate", model=trained_run, src="de", tgt="en", guard=False, max_new_tokens=2)
    assert sizes == [20] and len(capfd.readouterr().out.splitlines()) == 20
