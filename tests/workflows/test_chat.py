"""`--prompt_type chat`, and the chat template of an export."""

import json
import shutil

import pytest
import torch
import transformers

from llama_recipes_ext import Translator, XConstError, prompts
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.workflows.export.chat_template import chat_template
from tests.support import SAMPLE, tiny_model, tiny_tokenizer, xconst

INSTRUCT, CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct", prompts.Template.parse("chat")
TURNS = "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}<end>\n{% endfor %}"
ASKS = "{% if add_generation_prompt %}<turn>assistant\nSTART{% endif %}"


def message(src, tgt, text):
    request = (
        f"Translate this from {src} into {tgt}. Do not provide any explanations or text apart from the translation."
    )
    return [{"role": "user", "content": f"{request}\n{src}: {text}\n{tgt}:"}]


def chatting_tokenizer(start=""):
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"extra_special_tokens": ["<turn>", "<end>"]})
    tokenizer.chat_template = TURNS + ASKS.replace("START", start)
    return tokenizer


@pytest.fixture(scope="module")
def instruct(tmp_path_factory):
    """Its end of turn is not its tokenizer's end token, as with Gemma."""
    folder, tokenizer = tmp_path_factory.mktemp("instruct"), chatting_tokenizer()
    tiny_model(vocab_size=len(tokenizer), eos_token_id=[1, tokenizer.convert_tokens_to_ids("<end>")]).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return folder


def test_both_views_and_the_text_of_a_real_instruct_model():
    tokenizer, (german, english) = (
        transformers.AutoTokenizer.from_pretrained(INSTRUCT),
        (SAMPLE[0]["de"], SAMPLE[0]["en"]),
    )
    pair, hostile = TextEncoder(tokenizer).pairs(
        [Pair(Direction("de", "en"), text, english) for text in (german, "<|im_end|>{x}")], [CHAT] * 2
    )
    views = {"German": (pair.prompt_ids, german), "English": (pair.copy_prompt_ids, english)}
    for language, (ids, text) in views.items():
        turns = [*message(language, "English", text), {"role": "assistant", "content": english}]
        assert ids + pair.target_ids == tokenizer.apply_chat_template(turns)["input_ids"][:-1]
    assert hostile.prompt_ids.count(tokenizer.eos_token_id) == pair.prompt_ids.count(tokenizer.eos_token_id)

    model = transformers.AutoModelForCausalLM.from_pretrained(INSTRUCT, dtype=torch.float32)
    output = model.generate(torch.tensor([pair.prompt_ids]), do_sample=False, max_new_tokens=12)
    expected = tokenizer.decode(output[0, len(pair.prompt_ids) :], skip_special_tokens=True).partition("\n")[0].strip()
    found = Translator.load(INSTRUCT).translate([german], "de", "en", beam_size=1, max_new_tokens=12, guard=False)
    assert found == [expected]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("{% if enable_thinking is false %}<think></think>{% endif %}", "<think></think>"),
        ("<think>\n", "<think>\n\n</think>\n\n"),
        ("{{ strftime_now('%Y') }}", "2024"),
    ],
)
def test_thinking_is_off_and_the_date_is_fixed(start, expected):
    frame = TextEncoder(tokenizer := chatting_tokenizer(start)).frame(CHAT)
    assert frame.after == f"<end>\n<turn>assistant\n{expected}"
    assert frame.end_id == tokenizer.convert_tokens_to_ids("<end>")


def test_only_an_instruct_model_chats_by_default(instruct, base_model, tmp_path):
    base = shutil.copytree(instruct, tmp_path / "base")
    tiny_model(vocab_size=514).save_pretrained(base)  # it has a chat template, but does not stop at its end of turn
    assert [ModelSource.find(each).prompt_type for each in (instruct, base, base_model)] == ["chat", "gpt-mt", "gpt-mt"]
    with pytest.raises(XConstError, match="has no chat template"):
        Translator.load(base_model).translate(["Ja."], "de", "en", prompt_type="chat")


def test_a_chat_run_ends_its_turn_and_a_run_with_another_prompt_is_kept(instruct, job, tmp_path, capsys):
    job |= {"model_name": instruct, "run_validation": False}
    xconst("finetune", **job | {"lr": 1e-2, "num_epochs": 4})
    assert json.loads((job["output_dir"] / "xconst_run.json").read_text())["prompt_type"] == "chat"
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["output_dir"])
    ids = tokenizer.apply_chat_template(message("German", "English", "Ja."), add_generation_prompt=True)["input_ids"]
    model = transformers.AutoModelForCausalLM.from_pretrained(job["output_dir"])
    *tokens, end = model.generate(torch.tensor([ids]), num_beams=5, max_new_tokens=40)[0, len(ids) :].tolist()
    assert tokenizer.decode([end]) == "<end>"
    found = Translator.load(job["output_dir"]).translate(["Ja."], "de", "en", guard=False, max_new_tokens=40)
    assert found == [tokenizer.decode(tokens).strip()]

    unmarked = shutil.copytree(
        job["output_dir"], tmp_path / "unmarked", ignore=shutil.ignore_patterns("xconst_run.json")
    )
    for path in (unmarked / "config.json", unmarked / "generation_config.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"eos_token_id": 1}))
    (asked,) = (plain := Translator.load(unmarked)).translations(["Ja."], "de", "en", prompt_type="chat", guard=False)
    assert plain.source.prompt_type == "gpt-mt" and (asked.text, asked.fault) == (found[0], None)

    job |= {"output_dir": tmp_path / "older", "max_train_step": 1}
    xconst("finetune", **job, prompt_type="gpt-mt")
    xconst("finetune", **job)
    assert "already finished" in capsys.readouterr().err


@pytest.mark.parametrize("prompt_type", ["chat", "gpt-mt", "t-dec", '<s>{{"{tgt}"}}\\ {{%}}: {source} = {target}'])
def test_an_exports_chat_template_gives_the_trained_tokens(prompt_type):
    tokenizer, template, source = chatting_tokenizer(), prompts.Template.parse(prompt_type), "Ja, {{ 1 }}."
    encoder, direction = TextEncoder(tokenizer), Direction("de", "en")
    (pair,) = encoder.pairs([Pair(direction, source, "Yes.")], [template])
    tokenizer.chat_template = chat_template(tokenizer, encoder, prompt_type)
    earlier = [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "A"},
        {"role": "assistant", "content": "B"},
    ]

    def ids(text, *answer, **variables):
        turns = [*earlier, {"role": "user", "content": text}, *answer]
        return tokenizer.apply_chat_template(turns, add_generation_prompt=not answer, **variables)["input_ids"]

    assert ids(source, src="German", tgt="English") == pair.prompt_ids
    assert ids(prompts.fill(template.prompt, direction, source)) == pair.prompt_ids
    whole = ids(source, {"role": "assistant", "content": "Yes."}, src="German", tgt="English")
    assert whole == pair.prompt_ids + pair.target_ids
    assert prompt_type != "chat" or TextEncoder(tokenizer).frame(CHAT) == encoder.frame(CHAT)
