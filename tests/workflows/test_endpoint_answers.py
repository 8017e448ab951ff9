"""What today's servers answer and refuse, and raw completions with a run's own prompt."""

import json
import shutil
import socket
import subprocess
import sys
import urllib.request

import pytest
import transformers

from llama_recipes_ext import Translator
from tests.chat_server import chat_server, completion
from tests.support import SAMPLE, lines, write_corpus, xconst

THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}


def asked(reply, text="Guten Tag.", **options):
    with chat_server(reply) as server:
        translator = Translator.load("any", endpoint=server.url, concurrency=1)
        return translator.translate([text, f"{text} Ja."], "de", "fr", split_sentences=False, **options)[
            0
        ], server.calls


@pytest.mark.parametrize(
    "content",
    [
        "<think>\nIt is German.\n</think>\n\nBonjour.",
        "The template opened this thought.</think>Bonjour.",
        "[THINK]Hm.[/THINK]Bonjour.",
        [THINKING, {"type": "text", "text": "Bon"}, {"type": "text", "text": "jour."}],
    ],
)
def test_thoughts_and_parts(content):
    assert asked(lambda call: completion(content))[0] == "Bonjour."


def test_a_thought_that_never_ends_and_tags_that_are_the_users(caplog):
    assert asked(lambda call: completion("<think>It is", "length"))[0] == "" and "was cut" in caplog.text
    answer = "Dis <think>oui</think> ici."
    assert asked(lambda call: completion(f"<think>Hm.</think>{answer}"), "Sag <think>ja</think> hier.")[0] == answer


def test_parameters_that_the_server_turns_down_are_sent_once(caplog):
    def reply(call):
        if "max_tokens" in call.body:
            return 400, {"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}}
        if "temperature" in call.body:
            return 400, {"error": {"message": "Only the default value is supported.", "param": "temperature"}}
        return completion("Bonjour.")

    text, calls = asked(reply, max_new_tokens=9)
    assert text == "Bonjour." and len(calls) == 4 and calls[-1].body["max_completion_tokens"] == 9
    assert caplog.text.count("its own temperature") == 1


def test_a_refusal_is_reported_and_is_no_translation(tmp_path, caplog, capsys):
    status, body = completion(None)
    body["choices"][0]["message"]["refusal"] = "I can't help with that."
    assert asked(lambda call: (status, body))[0] == "Guten Tag." and "refused to translate it" in caplog.text
    testset = write_corpus(tmp_path / "test.tsv", SAMPLE[:2])
    with chat_server(lambda call: (status, body)) as server:
        xconst("evaluate", model="any", endpoint=server.url, testset=testset, metrics="chrf", output_dir=tmp_path / "a")
    assert "refused 4 of 4" in json.loads((tmp_path / "a/scores.json").read_text())["notes"][0]


def test_a_run_is_asked_for_raw_completions_of_its_own_tokens(trained_run, tmp_path):
    def reply(call):
        return 200, {"choices": [{"index": 0, "text": " Hello.\nMore", "finish_reason": "stop"}]}

    (tmp_path / "in.txt").write_text("Guten Tag.\n")
    flags = {"model": trained_run, "src": "de", "tgt": "en", "input": tmp_path / "in.txt", "guard": False}
    with chat_server(reply) as server:
        xconst("translate", **flags, endpoint=server.url, output=tmp_path / "a.txt")
        xconst("translate", **flags, endpoint=server.url, output=tmp_path / "b.txt", served_name="mine")
    prompt = transformers.AutoTokenizer.from_pretrained(trained_run).encode("Guten Tag.\nEnglish:")
    assert [(call.path, call.body["model"], call.body["prompt"]) for call in server.calls] == [
        ("/v1/completions", name, prompt) for name in (str(trained_run), "mine")
    ]
    assert lines(tmp_path / "a.txt") == ["Hello."]


@pytest.mark.skipif(
    not (shutil.which("llama-server") and shutil.which("convert_hf_to_gguf.py")),
    reason="llama-server and convert_hf_to_gguf.py are not on PATH",
)
def test_llama_server_gives_our_greedy_text(corpus_file, tmp_path):
    run, export, converted = tmp_path / "run", tmp_path / "export", tmp_path / "model.gguf"
    training = {"data_path": corpus_file, "max_train_step": 2, "pairs_per_step": 4, "run_validation": False}
    xconst("finetune", model_name="HuggingFaceTB/SmolLM2-135M-Instruct", use_peft=True, output_dir=run, **training)
    xconst("export", model=run, output_dir=export, check_sentences=1)
    convert = [
        sys.executable,
        shutil.which("convert_hf_to_gguf.py"),
        export,
        "--outtype",
        "f32",
        "--outfile",
        converted,
    ]
    subprocess.run(convert, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    sources, options = [row["de"] for row in SAMPLE[100:104]], {"beam_size": 1, "guard": False, "max_new_tokens": 24}
    expected = Translator.load(run, dtype="float32").translate(sources, "de", "en", **options)
    words = ["llama-server", "-m", converted, "--host", "127.0.0.1", "--port", str(port), "--jinja", "-c", "1024"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            url = f"http://127.0.0.1:{port}"  # the client's retries wait until it is up
            assert Translator.load(export, endpoint=f"{url}/v1").translate(sources, "de", "en", **options) == expected
            chat = {"messages": [{"role": "user", "content": sources[0]}], "temperature": 0, "max_tokens": 24}
            chat |= {"stop": ["\n"], "chat_template_kwargs": {"src": "German", "tgt": "English"}}
            with urllib.request.urlopen(f"{url}/v1/chat/completions", json.dumps(chat).encode()) as answer:
                assert json.load(answer)["choices"][0]["message"]["content"].strip() == expected[0]
        finally:
            server.kill()
