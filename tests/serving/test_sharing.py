import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import pytest

from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.server.sharing import BackendFailure, SharedBatches
from llama_recipes_ext.server.turns import Dropped
from llama_recipes_ext.translator.pivot import through_pivot
from llama_recipes_ext.translator.requests import Request, translate_all
from tests.serving.support import Echo, until

both_kinds = pytest.mark.parametrize("refills", [True, False])


@contextmanager
def sharing(backend):
    """`start(texts)` returns a future. While the backend is held, it returns once the texts are queued."""

    def run(texts, gone, pivot):
        requests = [Request(text, Direction("de", "fr")) for text in texts]
        translate = partial(translate_all, lambda asked: batches.answer(asked, gone))
        return [each.text for each in through_pivot(translate, requests, pivot)]

    def start(texts, gone=None, pivot=None):
        busy, before = bool(backend.given), len(batches._calls)
        future = threads.submit(run, texts, gone, pivot)
        if not backend.running.is_set():
            until(lambda: future.done() or (len(batches._calls) > before if busy else backend.given))
        return future

    with ThreadPoolExecutor(32) as threads, closing(SharedBatches(lambda: backend, DecodingSettings())) as batches:
        yield start, batches


def held(refills=True):
    backend = Echo(refills)
    backend.running.clear()
    return backend


@both_kinds
def test_no_answer_is_lost_or_swapped(refills):
    seeded = random.Random(0)
    calls = [[f"{call}.{line}" for line in range(seeded.choice([1, 1, 3, 70]))] for call in range(200)]
    with sharing(Echo(refills)) as (start, _):
        futures = [start(texts, pivot="en") for texts in calls]
        assert [each.result() for each in futures] == [[f"[en-fr [de-en {t}]]" for t in texts] for texts in calls]


@pytest.mark.parametrize(("refills", "batches"), [(True, [1]), (False, [1, 20])])
def test_those_who_arrive_meanwhile_join_the_batch_or_share_the_next(refills, batches):
    with sharing(backend := held(refills)) as (start, _):
        futures = [start([f"{number}"]) for number in range(21)]
        backend.running.set()
        assert all(future.result() for future in futures)
    assert backend.batches == batches


@both_kinds
def test_a_short_call_overtakes_a_long_one(refills):
    with sharing(backend := held(refills)) as (start, _):
        long, short = start([f"{number}" for number in range(400)]), start(["short"])
        backend.running.set()
        assert len(long.result()) == 400 and short.result() == ["[de-fr short]"]
    assert backend.given.index("short") == 33


@both_kinds
def test_a_fault_fails_only_the_call_that_brought_it(refills):
    with sharing(backend := held(refills)) as (start, _):
        texts = [["first"], ["a", "b"], ["unfit"], ["c", "poison"], ["d"]]
        first, before, unfit, poisoned, after = map(start, texts)
        backend.running.set()
        assert first.result() + before.result() + after.result() == [f"[de-fr {t}]" for t in ("first", "a", "b", "d")]
        assert isinstance(unfit.exception(), XConstError) and "unfit" not in backend.given
        assert isinstance(poisoned.exception(), BackendFailure)
        assert start(["later"]).result() == ["[de-fr later]"]


def test_a_caller_who_has_gone_gets_nothing_more_started():
    with sharing(backend := held()) as (start, _):
        future = start([f"{number}" for number in range(400)], gone := threading.Event())
        gone.set()
        backend.running.set()
        assert isinstance(future.exception(), Dropped) and len(backend.given) == 32


@both_kinds
def test_closing_leaves_no_caller_waiting(refills):
    with sharing(backend := held(refills)) as (start, batches):
        futures = [start([f"{call}.{number}" for number in range(100)]) for call in range(3)]
        threading.Thread(target=batches.close).start()
        until(lambda: batches._closed)
        backend.running.set()
        assert all(isinstance(future.exception(), Dropped) for future in [*futures, start(["late"])])


def test_a_failure_to_load_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        SharedBatches(lambda: 1 / 0, DecodingSettings())
