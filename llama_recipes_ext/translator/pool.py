"""One copy of a model on each device, loaded only once there is something to translate."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cached_property
from typing import Any

from tqdm import tqdm

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.processes import end_with_parent
from llama_recipes_ext.translator.backends.registry import Backend, abilities_of, load_backend
from llama_recipes_ext.translator.requests import Request, TooLong, Translation

_SHARE = 2048  # sentences that a worker takes at once, on average: enough to keep its batches full
_TEMPLATE_BYTES, _ATTENTION_BYTES = 30, 1000
_worker: "Pool"


class Pool:
    def __init__(
        self,
        source: ModelSource,
        load: LoadSettings,
        decoding: DecodingSettings,
        devices: Sequence[str | None],
        lenient: bool = False,
    ) -> None:
        """No devices means every GPU, or the CPU. If lenient, a text that is too long gets an empty, cut answer."""
        self.source, self.load, self.decoding, self._named, self.lenient = source, load, decoding, devices, lenient
        self._workers: ProcessPoolExecutor | None = None

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[int, Translation]]:
        alone = len(self.devices) == 1
        answers = self.answer_here(requests) if alone else self._spread(requests)
        interval = 0.1 if os.isatty(2) else 60  # in a log file, one line a minute is enough
        with tqdm(
            answers, "translating", len(requests), unit="line", delay=max(interval, 2), mininterval=interval
        ) as bar:
            yield from bar

    def answer_here(self, requests: Sequence[Request]) -> Iterator[tuple[int, Translation]]:
        taken = []
        for index, request in enumerate(requests):
            if self.lenient and self._is_too_long(request):
                yield index, Translation("", "cut")
            else:
                taken.append(index)
        for place, translation in self.backend.answer([requests[index] for index in taken], self.decoding):
            yield taken[place], translation

    def close(self) -> None:
        """Give the devices' memory back, for whatever runs next."""
        if self._workers:
            self._workers.shutdown(cancel_futures=True)
        if vars(self).pop("backend", None) and self.devices != ["cpu"]:
            from llama_recipes_ext.modeling.devices.hardware import release_memory

            release_memory()

    @cached_property
    def devices(self) -> list[str]:
        if not abilities_of(self.source).is_local:
            return ["cpu"]
        from llama_recipes_ext.modeling.devices.hardware import pick_device, usable_gpus

        names = self._named or usable_gpus() or ["cpu"]
        return [str(pick_device(name)) for name in names]

    @cached_property
    def backend(self) -> Backend:
        return load_backend(self.source, self.load, self.devices[0])

    def _is_too_long(self, request: Request) -> bool:
        try:
            self.backend.check([request], self.decoding)
        except TooLong:
            return True
        return False

    def _spread(self, requests: Sequence[Request]) -> Iterator[tuple[int, Translation]]:
        workers = self._workers = self._workers or self._start_workers()
        shares = shares_of(requests, len(self.devices))
        try:
            futures = {workers.submit(_answer, [requests[index] for index in share]): share for share in shares}
            for future in as_completed(futures):
                yield from ((futures[future][place], translation) for place, translation in future.result())
        except BrokenProcessPool:
            raise XConstError("A decoding process died, perhaps out of memory. The same command resumes.") from None

    def _start_workers(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        unclaimed = context.SimpleQueue()
        for device in self.devices:
            unclaimed.put(device)
        arguments = (self.source, self.load, self.decoding, self.lenient, unclaimed)
        return ProcessPoolExecutor(len(self.devices), context, _start_worker, arguments)


def shares_of(requests: Sequence[Request], devices: int) -> list[list[int]]:
    """Indices of requests of like length, longest first. Shares hold equal work, and every device gets as many."""
    # Bytes follow tokens across scripts better than characters do.
    sizes = [len(request.text.encode(errors="replace")) for request in requests]
    work = [_work(size) for size in sizes]
    count = -(-len(requests) // (_SHARE * devices)) * devices
    shares: list[list[int]] = []
    left, room = sum(work), 0.0
    for index in sorted(range(len(requests)), key=lambda index: -sizes[index]):
        if room < work[index] / 2 and len(shares) < count:
            room = left / (count - len(shares))
            shares.append([])
        shares[-1].append(index)
        left, room = left - work[index], room - work[index]
    return shares


def _work(size: int) -> float:
    """The template costs the same for any text, and attention grows with the square of its length."""
    return _TEMPLATE_BYTES + size + size**2 / _ATTENTION_BYTES


def _start_worker(
    source: ModelSource, load: LoadSettings, decoding: DecodingSettings, lenient: bool, unclaimed: Any
) -> None:
    global _worker
    _worker = Pool(source, load, decoding, [unclaimed.get()], lenient)
    end_with_parent()


def _answer(requests: Sequence[Request]) -> list[tuple[int, Translation]]:
    return list(_worker.answer_here(requests))
