"""What surrounds a prompt and its answer: a model's start and end tokens, or its chat template."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

from llama_recipes_ext.errors import XConstError

_QUESTION, _ANSWER = "XCONSTQUESTION", "XCONSTANSWER"
_OPEN_THOUGHT = re.compile(r"<think>\s*$")
_NO_THINKING = {"enable_thinking": False, "thinking": False}
# Some templates state today's date, which would give a run other prompts every day.
_TODAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_FIXED_DAY = date(2024, 7, 26)


@dataclass(frozen=True)
class Frame:
    """A sequence is `start_ids`, `before`, the prompt, `after`, `target_lead`, the target, `end_id`."""

    start_ids: list[int]
    before: str
    after: str
    target_lead: str
    end_id: int

    def around(self, prompt: str) -> str:
        """`prompt` and the result are format strings."""
        before, after = (re.sub("[{}]", r"\g<0>\g<0>", text) for text in (self.before, self.after))
        return before + prompt + after


def chat_frame(tokenizer: Any) -> Frame:
    question = [{"role": "user", "content": _QUESTION}]
    asked = _rendered(tokenizer, question, add_generation_prompt=True)
    answered = _rendered(tokenizer, [*question, {"role": "assistant", "content": _ANSWER}])
    up_to_answer, _, ending = answered.partition(_ANSWER)
    # A finished turn shows how to pass over thinking that the template cannot turn off.
    if up_to_answer.startswith(asked):
        asked = up_to_answer
    elif _OPEN_THOUGHT.search(asked):
        asked += "\n</think>\n\n"
    added = tokenizer.backend_tokenizer.get_added_tokens_decoder()
    before, _, after = _without_swallowed_spaces(asked, added.values()).partition(_QUESTION)
    ends = (number for number, token in added.items() if token.special and ending.lstrip().startswith(token.content))
    trimmed = after.rstrip(" ")
    return Frame([], before, trimmed, after[len(trimmed) :], next(ends, tokenizer.eos_token_id))


def _rendered(tokenizer: Any, messages: list[dict[str, str]], **options: bool) -> str:
    from jinja2 import TemplateError

    problem = f"--prompt_type chat: {tokenizer.name_or_path}"
    if not tokenizer.chat_template:
        raise XConstError(f"{problem} has no chat template. Give another prompt, such as gpt-mt.")
    try:
        template = _TODAY.sub(lambda call: repr(_FIXED_DAY.strftime(call[2])), tokenizer.get_chat_template())
        text = tokenizer.apply_chat_template(
            messages, chat_template=template, tokenize=False, **options, **_NO_THINKING
        )
    except (TemplateError, TypeError, ValueError) as error:
        raise XConstError(f"{problem} has a chat template that takes no plain message: {error}") from None
    if any(text.count(message["content"]) != 1 for message in messages):
        raise XConstError(f"{problem} has a chat template that does not show each message once.")
    return text


def _without_swallowed_spaces(text: str, tokens: Any) -> str:
    """A tokenizer may let a control token take in the spaces beside it."""
    for token in (token for token in tokens if token.content in text):
        pattern = r"\s*" * token.lstrip + f"({re.escape(token.content)})" + r"\s*" * token.rstrip
        text = re.sub(pattern, r"\1", text)
    return text
