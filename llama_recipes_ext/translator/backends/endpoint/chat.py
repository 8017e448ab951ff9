"""Asking through chat completions, and finding the translation in what a chat model answers."""

import logging
import re
from threading import Lock
from typing import Any

from llama_recipes_ext import prompts
from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.translator.requests import Request, Translation

logger = logging.getLogger(__name__)
# A template may open the thought itself, and then the answer has only its end.
_THOUGHT_START = re.compile(r"\s*(<think>|<thinking>|\[THINK\])")
_THOUGHT_END = re.compile(r"</think>|</thinking>|\[/THINK\]")


class Chat:
    def __init__(self) -> None:
        self._refused: set[str] = set()  # parameters that the server has turned down
        self._lock = Lock()

    def ask(self, client: Any, model: str, request: Request, settings: DecodingSettings) -> Translation:
        template = prompts.decoding_template(settings.prompt_type or prompts.CHAT)
        message = {"role": "user", "content": prompts.fill(template.prompt, request.direction, request.text)}
        choice = self._completion(client, model, message, settings.max_new_tokens).choices[0]
        text, has_refused = _text_of(choice.message)
        if has_refused or (choice.finish_reason == "content_filter" and not text):
            return Translation("", "refused")
        answer = _after_thinking(text, request.text)
        is_cut = answer is None or choice.finish_reason in ("length", "content_filter")
        return Translation(answer or "", "cut" if is_cut else None)

    def _completion(self, client: Any, model: str, message: dict[str, str], budget: int | None) -> Any:
        import openai

        while True:
            options = {} if "temperature" in self._refused else {"temperature": 0}
            if budget:
                options["max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"] = budget
            try:
                return client.chat.completions.create(model=model, messages=[message], **options)
            except openai.BadRequestError as error:
                if not self._does_without(options, str(error.body)):
                    raise

    def _does_without(self, options: dict[str, int], complaint: str) -> bool:
        """Whether another request might be taken. Servers that lack max_tokens name what they take instead."""
        signs = {"temperature": "temperature", "max_tokens": "max_completion_tokens"}
        blamed = {name for name, sign in signs.items() if name in options and sign in complaint}
        with self._lock:
            if "temperature" in blamed - self._refused:
                logger.warning("The server allows only its own temperature, so its translations may vary.")
            self._refused |= blamed
        return bool(blamed)


def _text_of(message: Any) -> tuple[str, bool]:
    """Also whether it is a refusal. The content is text, or a list of parts."""
    content = message.content or ""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    text = "".join(part.get("text", "") for part in parts if part.get("type") in ("text", "output_text"))
    return text, bool(getattr(message, "refusal", None)) or any(part.get("type") == "refusal" for part in parts)


def _after_thinking(text: str, source: str) -> str | None:
    """None if the thought never ends. Tags that the source has too are part of the translation."""
    ends = list(_THOUGHT_END.finditer(text))
    surplus = len(ends) - len(_THOUGHT_END.findall(source))
    if surplus > 0:
        return text[ends[surplus - 1].end() :]
    start = _THOUGHT_START.match(text)
    return None if start and start[1] not in source else text
