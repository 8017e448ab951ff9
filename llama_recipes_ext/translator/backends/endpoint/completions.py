"""Asking through raw completions, with the very tokens that the model would get here."""

from typing import Any

from llama_recipes_ext import prompts
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.data.reading.corpus import one_line
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling import loading
from llama_recipes_ext.modeling.limits import decoding_limit
from llama_recipes_ext.translator.requests import Request, Translation


class Completions:
    """Token ids are sent, since a server would take a control token in a user's text for the real one."""

    def __init__(self, source: ModelSource, trust_remote_code: bool) -> None:
        config = loading.read_config(source.weights, trust_remote_code)
        if config.is_encoder_decoder:
            raise XConstError(f"{source.name} is an encoder-decoder model, which an --endpoint cannot complete.")
        self._encoder = TextEncoder(loading.load_tokenizer(source.tokenizer, trust_remote_code))
        self._prompt_type, self._limit = source.prompt_type, decoding_limit(config)

    def ask(self, client: Any, model: str, request: Request, settings: DecodingSettings) -> Translation:
        template, text = prompts.decoding_template(settings.prompt_type or self._prompt_type), one_line(request.text)
        (prompt,) = self._encoder.prompts([(template, request.direction, text)])
        (length,) = self._encoder.lengths([text])
        budget = request.budget_within(self._limit - len(prompt), self._limit, length, settings.max_new_tokens)
        body = {"model": model, "prompt": prompt, "temperature": 0, "max_tokens": budget, "stop": ["\n"]}
        # The client's own method for this is deprecated.
        choice = client.post("/completions", body=body, cast_to=object)["choices"][0]
        return Translation(
            choice["text"].partition("\n")[0], "cut" if choice.get("finish_reason") == "length" else None
        )
