"""A chat template that gives an export the prompt that its run trained on, whichever server applies it."""

import json
from string import Formatter
from typing import Any

from llama_recipes_ext import prompts
from llama_recipes_ext.data.tokens.encoders import TextEncoder

# The run saw no conversations, so only the last question counts.
_TEMPLATE = """\
{{%- set answered = messages | length > 1 and messages[-1].role == "assistant" -%}}
{{%- set source = messages[-2].content if answered else messages[-1].content -%}}
{{{{- {before} -}}}}
{{%- if src is defined and tgt is defined -%}}
    {{{{- {prompt} -}}}}
{{%- else -%}}
    {{{{- source -}}}}
{{%- endif -%}}
{{{{- {after} -}}}}
{{%- if answered -%}}
    {{{{- {lead} + messages[-1].content + {end} -}}}}
{{%- endif -%}}
"""


def chat_template(tokenizer: Any, encoder: TextEncoder, prompt_type: str) -> str:
    """With the variables `src` and `tgt`, a message is the text to translate. Without, it is the whole prompt."""
    template = prompts.decoding_template(prompt_type)
    frame = encoder.frame(template)
    start = "".join(tokenizer.convert_ids_to_tokens(frame.start_ids))
    parts = Formatter().parse(template.prompt.removeprefix(start))
    return _TEMPLATE.format(
        before=_literal(start + frame.before),
        prompt=" + ".join(part for text, name, *_ in parts for part in (_literal(text), name) if part),
        after=_literal(frame.after),
        lead=_literal(frame.target_lead),
        end=_literal(tokenizer.convert_ids_to_tokens(frame.end_id)),
    )


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
