"""Short calls beside long ones, in a real search. Time is the count of the model's steps."""

import threading
from collections import deque
from contextlib import closing
from typing import NamedTuple

import pytest

from llama_recipes_ext import Translator
from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.decoding.cached_model import CachedModel
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.server.sharing import BackendFailure, SharedBatches
from llama_recipes_ext.server.turns import Call
from llama_recipes_ext.translator.requests import Request
from tests.support import SAMPLE

SETTINGS = DecodingSettings(beam_size=2, batch_size=16)
STEPS_A_SECOND = 10


def lines(count, tokens, first=0):
    return [Request(row["de"], Direction("de", "en"), length=tokens) for row in SAMPLE[first : first + count]]


LONG, SHORT = lines(40, 30), lines(1, 6, first=40)


class Run(NamedTuple):
    sizes: list[int]  # the sentences in each step
    calls: list[Call]


@pytest.fixture
def backend(base_model):
    return Translator.load(base_model, device="cpu", dtype="float32").backend


@pytest.fixture
def serve(backend, monkeypatch):
    """Answers `first`. At each step, `arrivals(run)` gives the requests of the calls that come in."""
    step = CachedModel.step

    def served(first, arrivals):
        def counted(model, parents, tokens):
            run.sizes.append(len(tokens))
            for requests in arrivals(run):
                run.calls.append(Call(deque(enumerate(requests)), threading.Event()))
                batches._calls.append(run.calls[-1])
            return step(model, parents, tokens)

        run = Run([], [])
        with (
            monkeypatch.context() as patch,
            closing(SharedBatches(lambda: backend, SETTINGS, lambda: len(run.sizes) / STEPS_A_SECOND)) as batches,
        ):
            patch.setattr(CachedModel, "step", counted)
            return dict(batches.answer(first)), run

    return served


def at_step(number, *calls):
    return lambda run: calls if len(run.sizes) == number else ()


def test_a_short_call_is_decoded_at_once_by_itself_and_no_text_changes(backend, serve):
    alone = [dict(backend.answer(requests, SETTINGS)) for requests in (LONG, SHORT)]
    _, undisturbed = serve(LONG, at_step(3))
    answers, run = serve(LONG, at_step(3, SHORT))
    assert run.sizes == [*undisturbed.sizes[:3], *[1] * 5, *undisturbed.sizes[3:]]
    assert [answers, dict([run.calls[0].outcomes.get_nowait()])] == alone


def test_short_calls_without_end_get_half_of_the_time(serve):
    def one_after_another(run):
        return [SHORT] if not run.calls or not run.calls[-1].outcomes.empty() else []

    _, undisturbed = serve(LONG[:32], at_step(1))
    _, run = serve(LONG[:32], one_after_another)
    assert 1.8 * len(undisturbed.sizes) < len(run.sizes) < 2 * len(undisturbed.sizes) + 2 * STEPS_A_SECOND


def test_short_calls_share_a_batch_with_each_other(serve):
    others = [[each] for each in lines(9, 30, first=1)]
    _, run = serve(LONG[:1], lambda run: {1: others, 5: [SHORT] * 3}.get(len(run.sizes), ()))
    assert run.sizes[4:11] == [10, *[13] * 5, 10]


def test_a_crowd_of_short_calls_joins_the_long_ones_batch(serve):
    _, run = serve(LONG[:10], at_step(1, *([each] for each in lines(12, 6, first=10))))
    assert run.sizes[:2] == [10, 16]


def test_a_short_calls_failure_leaves_the_paused_search_unharmed(backend, serve):
    def failing(run):
        if run.sizes[-1] == 1:
            raise ZeroDivisionError
        return at_step(3, SHORT)(run)

    answers, run = serve(LONG[:16], failing)
    assert isinstance(run.calls[0].outcomes.get_nowait(), BackendFailure)
    assert answers == dict(backend.answer(LONG[:16], SETTINGS))
