"""What a backend is, and which one runs a model. Their modules import no heavy library until they load one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.translator.requests import More, Request, Translation

# Modules of this folder. The first that accepts a model runs it.
BACKENDS = ["endpoint", "routed", "ctranslate", "native"]


@dataclass(frozen=True, kw_only=True)
class Abilities:
    is_local: bool = False  # it searches with beams, on a device of this machine
    steers: bool = False  # its search can be bent, token by token
    refills: bool = False  # requests can join a batch under way
    gives_scores: bool = False
    has_torch_weights: bool = False  # which can be trained further, exported and looked into


class Backend(Protocol):
    """A loaded model."""

    def check(self, requests: Sequence[Request], settings: DecodingSettings) -> None:
        """Raise what `answer` would raise over these requests' own faults. Safe while another thread decodes."""

    def answer(
        self, requests: Sequence[Request], settings: DecodingSettings, more: More = tuple
    ) -> Iterable[tuple[int, Translation]]:
        """An `Answer`. A backend that refills calls `more`, and numbers those requests onward."""

    def release(self) -> None:
        """Free what is kept between calls."""


class BackendModule(Protocol):
    def abilities(self, source: ModelSource) -> Abilities | None:
        """None for a model that is not of its kind."""

    def load(self, source: ModelSource, settings: LoadSettings, device_name: str | None) -> Backend: ...


def abilities_of(source: ModelSource) -> Abilities:
    return _accepting(source)[1]


def load_backend(source: ModelSource, settings: LoadSettings, device_name: str | None) -> Backend:
    return _accepting(source)[0].load(source, settings, device_name)


def call_between_steps(backend: Backend, work: Callable[[], None]) -> None:
    """`work` may ask the backend for answers while its search waits. Only a single model in our search can wait."""
    decoder = getattr(backend, "decoder", None)
    if decoder is not None and hasattr(decoder, "between_steps"):
        decoder.between_steps = work


def _accepting(source: ModelSource) -> tuple[BackendModule, Abilities]:
    modules = (import_module(f"{__package__}.{name}") for name in BACKENDS)
    return next((module, abilities) for module in modules if (abilities := module.abilities(source)))
