import pytest
import torch

from llama_recipes_ext.translator.engine import Engine
from tests.chat_server import chat_server, perfect


@pytest.fixture
def server():
    with chat_server(perfect) as running:
        yield running


@pytest.fixture
def decoded(monkeypatch):
    """Every request that reaches a model."""
    seen, answer = [], Engine.answer
    monkeypatch.setattr(
        Engine, "answer", lambda self, asked, settings: seen.extend(asked) or answer(self, asked, settings)
    )
    return seen


@pytest.fixture(autouse=True)
def on_the_cpu(request, monkeypatch):
    """Unless a test asks for the GPU: these compare runs closely with those of processes that see none."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
