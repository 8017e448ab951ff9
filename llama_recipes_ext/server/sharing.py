"""Many threads' requests in one model's batches."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from itertools import count

from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.server.turns import Allowance, Call, Dropped, Item, in_turns, overtaking
from llama_recipes_ext.translator.backends.registry import Backend, call_between_steps
from llama_recipes_ext.translator.requests import More, Request, Translation

# Requests handed over at a time. What the backend has been given can't be overtaken by a newcomer, or taken back.
_PORTION = 32
# Clients that one batch has answered come back together. An idle model waits this long for the next of them.
_LINGER_SECONDS = 0.01


class BackendFailure(Exception):
    """Decoding failed on requests that had passed the backend's check. The cause is chained."""


class SharedBatches:
    """One thread loads the model and runs it: the current GPU and the pool of CPU threads belong to a thread."""

    def __init__(
        self, load: Callable[[], Backend], settings: DecodingSettings, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._settings, self._portion = settings, settings.batch_size or _PORTION
        self._calls: deque[Call] = deque()  # those with requests waiting, in the order of their turns
        self._running: dict[int, Item] = {}  # the shared batch's unanswered requests
        self._pauses, self._allowance = False, Allowance(clock)  # whether the backend has been seen to pause
        self._arrival = threading.Condition()
        self._closed = False
        self._loaded: Future[Backend] = Future()
        self._worker = threading.Thread(target=self._work, args=[load], daemon=True)
        self._worker.start()
        self._loaded.result()

    def answer(
        self, requests: Sequence[Request], gone: threading.Event | None = None
    ) -> Iterator[tuple[int, Translation]]:
        """An `Answer` for any thread. Once `gone` is set, it raises `Dropped` instead of starting further requests."""
        self._loaded.result().check(requests, self._settings)  # here, so that a fault fails this call alone
        call = Call(deque(enumerate(requests)), gone or threading.Event())
        with self._arrival:
            if self._closed:
                raise Dropped
            if requests:
                self._calls.append(call)
                self._arrival.notify()
        try:
            for _ in requests:
                if isinstance(outcome := call.outcomes.get(), Exception):
                    raise outcome
                yield outcome
        finally:
            with self._arrival:
                call.waiting.clear()

    def close(self) -> None:
        """Drop all unfinished calls, and wait for the model to stop."""
        with self._arrival:
            self._closed = True
            self._arrival.notify()
        self._worker.join()

    def _work(self, load: Callable[[], Backend]) -> None:
        try:
            self._loaded.set_result(load())
        except BaseException as error:
            self._loaded.set_exception(error)
            return
        call_between_steps(self._loaded.result(), self._between_steps)
        while self._wait_for_requests():
            self._decode(self._take(), shared=True)
            self._running = {}
        self._take()  # tells the calls that still wait

    def _wait_for_requests(self) -> bool:
        with self._arrival:
            self._arrival.wait_for(lambda: self._calls or self._closed)
            while sum(len(call.waiting) for call in self._calls) < self._portion:
                if not self._arrival.wait(_LINGER_SECONDS):
                    break
            return not self._closed

    def _take(self) -> list[Item]:
        """For the running batch. Calls that are to overtake it stay first in line."""
        with self._arrival:
            ahead = self._set_aside() if self._pauses else []
            items = in_turns(self._calls, self._portion, self._closed)
            self._calls.extendleft(reversed(ahead))
        return items

    def _set_aside(self) -> list[Call]:
        ahead = overtaking(self._calls, self._running.values())
        for call in ahead:
            self._calls.remove(call)
        return ahead

    def _between_steps(self) -> None:
        """On a CPU a full batch's steps are slow, so it waits while short calls are decoded by themselves."""
        self._pauses = True
        if not self._allowance.is_left():
            return
        with self._arrival:
            ahead = deque(self._set_aside())
            items = in_turns(ahead, sum(len(call.waiting) for call in ahead), self._closed)
        if items:
            with self._allowance.spending():
                self._decode(items, shared=False)

    def _decode(self, items: list[Item], shared: bool) -> None:
        unanswered, numbers = dict(enumerate(items)), count(len(items))
        if shared:
            self._running = unanswered

        def latecomers() -> list[Request]:
            if self._closed:
                raise Dropped
            new = self._take() if shared else []
            unanswered.update((next(numbers), item) for item in new)
            return [item.request for item in new]

        try:
            for number, translation in self._answers(items, latecomers):
                item = unanswered.pop(number)
                item.call.outcomes.put((item.place, translation))
            if unanswered:
                raise RuntimeError("The backend left requests unanswered.")
        except Exception as error:
            self._recover(list(unanswered.values()), error)

    def _answers(self, items: list[Item], more: More) -> Iterator[tuple[int, Translation]]:
        if items:
            yield from self._loaded.result().answer([item.request for item in items], self._settings, more)

    def _recover(self, items: list[Item], error: Exception) -> None:
        """Decode each call's requests by themselves, so that only the call that brings the failure gets it."""
        calls = list(dict.fromkeys(item.call for item in items))
        for call in calls:
            if self._closed:
                call.outcomes.put(Dropped())
            elif len(calls) > 1:
                self._decode([item for item in items if item.call is call], shared=False)
            else:
                failure = BackendFailure()
                failure.__cause__ = error
                call.outcomes.put(failure)
