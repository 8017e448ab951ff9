"""Translating through a third language."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.translator.requests import Request, Translation

Translate = Callable[[Sequence[Request]], list[Translation]]


def through_pivot(
    translate: Translate, requests: Sequence[Request], pivot: str | None, only_if_sound: bool = False
) -> list[Translation]:
    """Requests from or into the pivot go directly. With `only_if_sound`, a fault on the first leg leaves no text."""
    inward = {
        index: replace(request, direction=Direction(request.direction.src, pivot), steered=False, terms=(), examples=())
        for index, request in enumerate(requests)
        if pivot and pivot not in (request.direction.src, request.direction.tgt)
    }
    halfway = dict(zip(inward, translate(list(inward.values())), strict=True))
    onward = list(requests)
    for index, first in halfway.items():
        text = "" if only_if_sound and first.fault else first.text
        direction = Direction(inward[index].direction.tgt, requests[index].direction.tgt)
        onward[index] = replace(requests[index], text=text, direction=direction, examples=())
    finals = translate(onward)
    return [final.with_flaws_of([halfway[index]]) if index in halfway else final for index, final in enumerate(finals)]
