"""Whose requests go to the model next: each call's in turn, and a short call's ahead of a long one's."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import NamedTuple

from llama_recipes_ext.translator.requests import Request, Translation

_SHORT = 4  # requests of one call
_FEW = 8  # requests; a step for so many takes little longer than a step for one
_HEAD_START_SECONDS = 1.0  # of pauses that need not be earned, so that a short call's retries follow at once


class Dropped(Exception):
    """The caller has gone, or the model is being closed."""


@dataclass(eq=False)
class Call:
    waiting: deque[tuple[int, Request]]
    gone: threading.Event
    outcomes: SimpleQueue[tuple[int, Translation] | Exception] = field(default_factory=SimpleQueue)

    def __post_init__(self) -> None:
        self.is_short = len(self.waiting) <= _SHORT


class Item(NamedTuple):
    call: Call
    place: int
    request: Request


def in_turns(calls: deque[Call], most: int, closed: bool) -> list[Item]:
    """Takes one request from each call in turn. A call leaves `calls` with its last request."""
    items: list[Item] = []
    while calls and len(items) < most:
        call = calls.popleft()
        if closed or call.gone.is_set():
            call.outcomes.put(Dropped())
        elif call.waiting:
            items.append(Item(call, *call.waiting.popleft()))
            if call.waiting:
                calls.append(call)
    return items


def overtaking(calls: Iterable[Call], running: Collection[Item]) -> list[Call]:
    """The short calls that are better decoded by themselves than with `running`.

    None unless long calls make that batch slow, and none if they are many: then sharing a batch is what serves them.
    """
    short = [call for call in calls if call.is_short]
    are_few = 0 < sum(len(call.waiting) for call in short) <= _FEW
    return short if are_few and sum(not item.call.is_short for item in running) > _FEW else []


class Allowance:
    """Holds pauses to half of the time."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._repaid_at = clock, clock()

    def is_left(self) -> bool:
        return self._clock() + _HEAD_START_SECONDS > self._repaid_at

    @contextmanager
    def spending(self) -> Iterator[None]:
        start = self._clock()
        yield
        self._repaid_at = max(self._repaid_at, start) + 2 * (self._clock() - start)
