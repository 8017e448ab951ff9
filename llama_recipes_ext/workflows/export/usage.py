"""Code for a model card that translates one sentence without XConST."""

from typing import Any

from llama_recipes_ext import prompts
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.seq2seq import Seq2SeqEncoder
from llama_recipes_ext.languages.codes import Direction, language_name

_OPENING = """\
{imports}

folder = "."  # this folder
tokenizer = AutoTokenizer.from_pretrained(folder)
source = {source!r}
{ids}
{run}
print(tokenizer.decode(output, skip_special_tokens=True).strip())"""

_TRANSFORMERS = """\
model = {kind}.from_pretrained(folder)
output = model.generate(torch.tensor([ids]), num_beams=5, max_new_tokens={budget}{forced})[0{answer}]"""

_GENERATOR = """\
model = ctranslate2.Generator(folder)
options = dict(beam_size=5, max_length={budget}, include_prompt_in_result=False)
output = model.generate_batch([tokenizer.convert_ids_to_tokens(ids)], **options)[0].sequences_ids[0]"""

_TRANSLATOR = """\
model = ctranslate2.Translator(folder)
options = dict(beam_size=5, max_decoding_length={budget}{forced})
tokens = model.translate_batch([tokenizer.convert_ids_to_tokens(ids)], **options)[0].hypotheses[0]
output = tokenizer.convert_tokens_to_ids(tokens)"""

BUDGET = 64


def usage(tokenizer: Any, encoder: TextEncoder, prompt_type: str, library: str, direction: Direction, text: str) -> str:
    seq2seq, forced = isinstance(encoder, Seq2SeqEncoder), encoder.forced_ids(direction)
    ids = _tokens(tokenizer, encoder, direction) if seq2seq else _prompt(tokenizer, encoder, prompt_type, direction)
    budget, opening = BUDGET + len(forced), tokenizer.convert_ids_to_tokens(forced)
    option = "decoder_start_token_id" if encoder.forced_start else "forced_bos_token_id"
    if library == "ctranslate2":
        imports = "import ctranslate2\nfrom transformers import AutoTokenizer"
        prefix = f", target_prefix=[{opening!r}]" if forced else ""
        run = (_TRANSLATOR if seq2seq else _GENERATOR).format(budget=budget, forced=prefix)
    else:
        kind, answer = ("AutoModelForSeq2SeqLM", "") if seq2seq else ("AutoModelForCausalLM", ", len(ids) :")
        imports = f"import torch\nfrom transformers import {kind}, AutoTokenizer"
        prefix = f", {option}=tokenizer.convert_tokens_to_ids({opening[0]!r})" if forced else ""
        run = _TRANSFORMERS.format(kind=kind, budget=budget, forced=prefix, answer=answer)
    code = _OPENING.format(imports=imports, source=text, ids=ids, run=run)
    names = f"{language_name(direction.src)} into {language_name(direction.tgt)}"
    return f"{command(direction)}\nOr from {names} with {library} alone:\n\n```python\n{code}\n```\n"


def command(direction: Direction) -> str:
    return f"```bash\nxconst translate --model . --src {direction.src} --tgt {direction.tgt} --input text.txt\n```\n"


def _prompt(tokenizer: Any, encoder: TextEncoder, prompt_type: str, direction: Direction) -> str:
    parsed = prompts.decoding_template(prompt_type)
    frame = encoder.frame(parsed)
    template = frame.around(parsed.prompt)
    start = f"{frame.start_ids} + " if frame.start_ids and not template.startswith(tokenizer.bos_token) else ""
    names = f"src={language_name(direction.src)!r}, tgt={language_name(direction.tgt)!r}"
    return (
        f"template = {template!r}\n"
        f"ids = {start}tokenizer.encode(template.format({names}, source=source), add_special_tokens=False)"
    )


def _tokens(tokenizer: Any, encoder: Any, direction: Direction) -> str:
    before, after = map(tokenizer.convert_ids_to_tokens, encoder.marks(direction))
    return f"ids = tokenizer.convert_tokens_to_ids({before!r} + tokenizer.tokenize(source) + {after!r})"
