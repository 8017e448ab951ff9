"""Sending each request to the model of its target language."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count
from typing import Any

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.routing import GENERAL
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.regions import nearest
from llama_recipes_ext.translator.backends.registry import Abilities, Backend, abilities_of, load_backend
from llama_recipes_ext.translator.requests import More, Request, Translation

_MOST_SET_ASIDE = 64  # latecomers for other routes; the rest stay with the caller, who may reorder or drop them
Members = dict[str, ModelSource]  # by route: a target language, or GENERAL
Load = Callable[[ModelSource], Backend]
Select = Callable[[str], Backend]  # makes a route's model the one that answers


def abilities(source: ModelSource) -> Abilities | None:
    return abilities_of(source.general) if source.general else None


def load(source: ModelSource, settings: LoadSettings, device_name: str | None) -> Backend:
    from llama_recipes_ext.modeling.devices.hardware import pick_device
    from llama_recipes_ext.translator.opening import is_own_int8

    merges = is_own_int8(settings, pick_device(device_name))
    return RoutedBackend(source, lambda member: load_backend(member, settings, device_name), merges)


class RoutedBackend:
    def __init__(self, source: ModelSource, load: Load, merges: bool = False) -> None:
        """With `merges`, each adapter gets a model of its own, as it must in our 8 bits."""
        assert source.general is not None
        self.members = {GENERAL: source.general, **source.specialists}
        on_one_base = len({member.weights for member in self.members.values()}) == 1 and source.specialists
        self._select = (_switching_adapters if on_one_base and not merges else _whole_models)(self.members, load)
        self._route = GENERAL
        self._general = self._current = self._select(GENERAL)

    def check(self, requests: Sequence[Request], settings: DecodingSettings) -> None:
        """All members have the general model's tokenizer and limits."""
        for route in set(map(self._route_of, requests)):
            own = [self._as_known(route, request) for request in requests if self._route_of(request) == route]
            self._general.check(own, self._settings_for(route, settings))

    def answer(
        self, requests: Sequence[Request], settings: DecodingSettings, more: More = tuple
    ) -> Iterator[tuple[int, Translation]]:
        numbers = count()
        waiting: dict[str, list[tuple[int, Request]]] = {}

        def take_in(new: Sequence[Request]) -> None:
            for request in new:
                route = self._route_of(request)
                waiting.setdefault(route, []).append((next(numbers), self._as_known(route, request)))

        def latecomers(route: str, taken: list[tuple[int, Request]]) -> list[Request]:
            if sum(map(len, waiting.values())) < _MOST_SET_ASIDE:
                take_in(more())
            # Only while no other route waits, or a busy language would keep the others out for ever.
            joining = waiting.pop(route) if list(waiting) == [route] else []
            taken.extend(joining)
            return [request for _, request in joining]

        take_in(requests)
        while waiting:
            route = next(iter(waiting))
            taken, own_settings = waiting.pop(route), self._settings_for(route, settings)
            asked = [request for _, request in taken]
            for place, translation in self._switch(route).answer(
                asked, own_settings, partial(latecomers, route, taken)
            ):
                yield taken[place][0], translation

    def release(self) -> None:
        self._current.release()

    def _route_of(self, request: Request) -> str:
        return request.direction.tgt if request.direction.tgt in self.members else GENERAL

    def _as_known(self, route: str, request: Request) -> Request:
        """A specialist may know regions that the other members do not."""
        known, asked = self.members[route].languages, request.direction
        return replace(request, direction=Direction(nearest(asked.src, known), nearest(asked.tgt, known)))

    def _settings_for(self, route: str, settings: DecodingSettings) -> DecodingSettings:
        own = self.members[route].prompt_type
        if settings.prompt_type or own == self.members[GENERAL].prompt_type:
            return settings
        return replace(settings, prompt_type=own)

    def _switch(self, route: str) -> Backend:
        if route != self._route:
            self.release()  # frees its memory, and the graphs that hold the old weights
            self._current, self._route = self._select(route), route
        return self._current


def _whole_models(members: Members, load: Load) -> Select:
    """Each is loaded when it is first asked for, and stays."""
    return cache(lambda route: load(members[route]))


def _switching_adapters(members: Members, load: Load) -> Select:
    """One copy of the base, whose weights never change: the adapters are not merged."""
    from llama_recipes_ext.modeling import loading

    loading.import_bitsandbytes()
    from peft import PeftModel

    engine: Any = load(members[GENERAL].without_adapter())  # only torch weights take adapters
    # peft wants names that are not parts of its own, as `lo` (Lao) is of `lora_`.
    names = {route: f"route_{route}" for route, member in members.items() if member.base}
    (first, *others), device = names, str(engine.decoder.model.device)
    adapted: Any = PeftModel.from_pretrained(
        engine.decoder.model, members[first].name, names[first], torch_device=device
    )
    for route in others:
        adapted.load_adapter(members[route].name, names[route], torch_device=device)
    adapted.eval()

    def select(route: str) -> Backend:
        if route in names:
            adapted.base_model.enable_adapter_layers()
            adapted.set_adapter(names[route], inference_mode=True)
        else:
            adapted.base_model.disable_adapter_layers()
        return engine

    return select
