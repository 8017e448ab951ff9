"""A model behind an OpenAI-compatible server."""

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import LoadSettings
from llama_recipes_ext.translator.backends.endpoint.backend import EndpointBackend
from llama_recipes_ext.translator.backends.endpoint.chat import Chat
from llama_recipes_ext.translator.backends.registry import Abilities, Backend


def abilities(source: ModelSource) -> Abilities | None:
    return Abilities() if source.endpoint else None


def load(source: ModelSource, settings: LoadSettings, device_name: str | None) -> Backend:
    assert source.endpoint
    if not source.endpoint.is_raw:
        return EndpointBackend(source.endpoint, Chat())
    from llama_recipes_ext.translator.backends.endpoint.completions import Completions

    return EndpointBackend(source.endpoint, Completions(source, settings.trust_remote_code))
