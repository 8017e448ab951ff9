"""Other people's systems through `evaluate` and `translate`: endpoints, and adapters in ALMA's form."""

import base64
import json
import signal
import subprocess
import sys
import threading
from collections import Counter

import peft
import pytest
import torch
import transformers

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.config.endpoint import Endpoint
from tests.chat_server import completion, perfect
from tests.support import ROOT, SAMPLE, finish, flags, lines, refusal, write_corpus, xconst

ROWS = SAMPLE[:12]
FRENCH = {row["de"]: row["fr"] for row in ROWS}


@pytest.fixture
def command(server, tmp_path):
    testset = write_corpus(tmp_path / "test.tsv", ROWS, ("de", "fr"))
    scoring = {"testset": testset, "directions": "de-fr", "metrics": "chrf", "pivot": "none"}
    return scoring | {"model": "gpt-4-turbo", "endpoint": server.url, "output_dir": tmp_path / "scores"}


def test_the_papers_request_and_a_rerun_without_calls(command, server):
    xconst("evaluate", **command)
    prompt = (
        "Translate this from German into French. Do not provide any explanations or text apart from the translation."
        f"\nGerman: {ROWS[0]['de']}\nFrench:"
    )
    body = {"model": "gpt-4-turbo", "messages": [{"role": "user", "content": prompt}], "temperature": 0}
    assert body in [call.body for call in server.calls] and server.calls[0].path == "/v1/chat/completions"
    assert lines(command["output_dir"] / "test.de-fr.fr") == list(FRENCH.values())
    assert json.loads((command["output_dir"] / "scores.json").read_text())["average"]["chrf"] == 100
    xconst("evaluate", **command | {"endpoint": server.url + "/", "concurrency": 2})
    assert len(server.calls) == len(ROWS)
    changes = [{"model": "other"}, {"prompt_type": "gpt-mt"}, {"endpoint": server.url.replace("v1", "v2")}]
    for number, change in enumerate(changes, 2):
        xconst("evaluate", **command | change)
        assert len(server.calls) == number * len(ROWS)


def test_retries_within_the_bound_on_concurrency(command, server):
    tries, together, busy, most = Counter(), threading.Barrier(3), set(), []

    def flaky(call):
        busy.add(call.source)
        most.append(len(busy))
        tries[call.source] += 1
        if tries[call.source] < 3:
            return [429, 500][tries[call.source] - 1], {"error": {"message": "later"}}
        together.wait(20)
        busy.remove(call.source)
        return perfect(call)

    server.reply = flaky
    xconst("evaluate", **command, concurrency=3)
    assert max(most) == 3 and set(tries.values()) == {3}
    assert lines(command["output_dir"] / "test.de-fr.fr") == list(FRENCH.values())


def test_a_failure_names_its_line_and_loses_no_answer(command, server, capsys):
    server.reply = lambda call: (503, {"error": "overloaded"}) if call.source == ROWS[5]["de"] else perfect(call)
    message = refusal(capsys, "evaluate", **command, retries=2, concurrency=4)
    assert "de-fr, line 6" in message and "503: overloaded" in message
    server.reply = perfect
    xconst("evaluate", **command)
    assert Counter(call.source for call in server.calls) == dict.fromkeys(FRENCH, 1) | {ROWS[5]["de"]: 4}


def test_ctrl_c_while_the_server_hangs_then_resuming_without_torch(command, server):
    reached, released = threading.Event(), threading.Event()

    def hanging(call):
        if call.source == ROWS[7]["de"]:
            reached.set()
            released.wait(120)
        return perfect(call)

    server.reply = hanging
    program = (
        "import signal, sys; from llama_recipes_ext.cli import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); main(); assert 'torch' not in sys.modules"
    )
    words = [sys.executable, "-c", program, "evaluate", *flags(**command, concurrency=1)]
    options = {"cwd": ROOT, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen(words, **options)
    assert reached.wait(120)
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    released.set()
    finish(subprocess.Popen(words, **options))
    assert Counter(call.source for call in server.calls) == dict.fromkeys(FRENCH, 1) | {ROWS[7]["de"]: 2}


def test_cut_empty_and_many_lined_answers(server, tmp_path, capsys):
    answers = {"a": completion("Un\ndeux "), "b": completion("Tro", "length"), "{ c d": completion(None)}
    server.reply = lambda call: answers[call.source]
    (tmp_path / "in").write_text("a\n\nb\n{ c d\n")
    paths = {"input": tmp_path / "in", "output": tmp_path / "out"}
    xconst("translate", model="any", endpoint=server.url, src="de", tgt="fr", max_new_tokens=2, **paths)
    assert lines(paths["output"]) == ["Un deux", "", "Tro", ""]
    assert "line 3: the translation was cut" in capsys.readouterr().err and server.calls[0].body["max_tokens"] == 2


@pytest.mark.parametrize("body", ["<html>", {}, {"choices": []}, {"choices": [{"message": {"content": 1}}]}])
def test_an_answer_that_is_no_completion(server, body):
    server.reply = lambda call: (200, body)
    with pytest.raises(XConstError, match="did not answer with a completion"):
        Translator.load("any", endpoint=server.url).translate(["Ja."], "de", "fr")


def test_an_openai_account_goes_only_to_openai(command, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "hush")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer hush\nX-Proxy-Key: hush")
    xconst("evaluate", **command)
    assert server.calls and "hush" not in str(server.calls)
    # Only the choice of key is asked for here; nothing is sent.
    assert Endpoint("https://api.openai.com/v1", "m", False, None, 1, 0).key() == "hush"
    for other in ("http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://api.openai.com@example/v1"):
        assert Endpoint(other, "m", False, None, 1, 0).key() is None


@pytest.mark.parametrize("in_the_url", [False, True])
def test_credentials_reach_the_server_and_nothing_else(command, server, in_the_url, monkeypatch, capsys):
    monkeypatch.setenv("MY_KEY", "hush-1\n")
    url = server.url.replace("//", "//me:hush-1@") + "?token=hush-2"
    command |= {"endpoint": url} if in_the_url else {"api_key_env": "MY_KEY"}
    server.reply = lambda call: (401, {"error": {"message": f"hush-1 is wrong for {call.path}"}})
    shown = refusal(capsys, "evaluate", **command)
    server.reply = perfect
    xconst("evaluate", **command)
    basic, last = "Basic " + base64.b64encode(b"me:hush-1").decode(), server.calls[-1]
    assert last.headers["authorization"] == (basic if in_the_url else "Bearer hush-1")
    assert last.path == "/v1/chat/completions" + "?token=hush-2" * in_the_url
    assert "401" in shown and "hush" not in shown + str(capsys.readouterr())
    assert not any(b"hush" in path.read_bytes() for path in command["output_dir"].rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"endpoint": "me:hush@localhost/v1"}, "takes a URL"),
        ({"api_key_env": "sk-hush"}, "holds no key"),
        ({"dtype": "float32"}, "do not apply"),
    ],
)
def test_refused_flags(command, server, change, message, capsys):
    shown = refusal(capsys, "evaluate", **command | change)
    assert message in shown and "hush" not in shown and not server.calls


def test_an_adapter_in_almas_form(trained_run, tmp_path, capsys):
    """Pickled weights, an early peft's configuration, no tokenizer, and a base on its author's disk."""
    shape = {"r": 16, "lora_alpha": 32, "lora_dropout": 0.05, "target_modules": ["down_proj"], "task_type": "CAUSAL_LM"}
    torch.manual_seed(0)
    base, adapter = transformers.AutoModelForCausalLM.from_pretrained(trained_run), tmp_path / "adapter"
    model = peft.get_peft_model(base, peft.LoraConfig(**shape, init_lora_weights=False)).eval()
    adapter.mkdir()
    torch.save(peft.get_peft_model_state_dict(model), adapter / "adapter_model.bin")
    config = shape | {"peft_type": "LORA", "inference_mode": True, "base_model_name_or_path": "/home/author/base"}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    testset = write_corpus(tmp_path / "test.tsv", ROWS[:2])
    command = {"model": adapter, "testset": testset, "directions": "de-en", "output_dir": tmp_path / "scores"}
    command |= {"metrics": "chrf", "prompt_type": "alma", "max_new_tokens": 8}
    assert "give --base_model" in refusal(capsys, "evaluate", **command)
    xconst("evaluate", **command, base_model=trained_run)

    tokenizer, expected = transformers.AutoTokenizer.from_pretrained(trained_run), []
    for row in ROWS[:2]:
        ids = tokenizer(f"Translate this from German to English:\nGerman: {row['de']}\nEnglish:", return_tensors="pt")
        output = model.generate(**ids, num_beams=5, max_new_tokens=8)[0, ids["input_ids"].shape[1] :]
        expected.append(tokenizer.decode(output, skip_special_tokens=True).strip())
    assert lines(command["output_dir"] / "test.de-en.en") == expected
