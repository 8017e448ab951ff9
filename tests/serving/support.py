"""A backend whose pace a test sets, a server around it, and plain HTTP."""

import http.client
import json
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import count

import httpx
import uvicorn

from llama_recipes_ext.config.translation import ServeSettings
from llama_recipes_ext.documents.codes import CODE
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.server.access import Access
from llama_recipes_ext.server.app import create_app
from llama_recipes_ext.server.catalogue import Catalogue
from llama_recipes_ext.server.service import Service
from llama_recipes_ext.server.sharing import SharedBatches
from llama_recipes_ext.server.work import Work
from llama_recipes_ext.translator.enforcing import enforcing
from llama_recipes_ext.translator.guard.lengths import Lengths
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.requests import Translation
from llama_recipes_ext.workflows import serve

HTTP = httpx.Client(trust_env=False, timeout=120, headers={"Connection": "close"})


class Echo:
    """Answers `[de-fr text]`, one request a step. It waits while `running` is clear."""

    def __init__(self, refills=True):
        self.refills, self.given, self.batches = refills, [], []
        self.running = threading.Event()
        self.running.set()

    def check(self, requests, settings):
        for request in requests:
            if "unfit" in request.text:
                raise XConstError(f"{request.place}: no room.")

    def answer(self, requests, settings, more=tuple):
        numbers, waiting = count(), deque()
        self.batches.append(len(requests))
        while requests or waiting:
            self.given += [request.text for request in requests]
            waiting.extend((next(numbers), request) for request in requests)
            assert self.running.wait(60)
            number, request = waiting.pop()
            if "poison" in request.text:
                raise KeyError(request.text)
            yield number, _echoed(request)
            requests = more() if self.refills and not waiting else ()


def _echoed(request):
    text = CODE.sub("", request.text) if "careless" in request.text else request.text
    return Translation(
        "" if "silent" in text else f"[{request.direction} {text}]", "cut" if "endless" in text else None
    )


@contextmanager
def serving(backend, catalogue=None, detector=None, **changes):
    settings = ServeSettings(**changes)
    with (
        serve._listen("127.0.0.1", 0) as listener,
        ThreadPoolExecutor(16) as threads,
        closing(SharedBatches(lambda: backend, settings)) as batches,
    ):
        work = Work(batches, partial(enforcing, constrains=False), Splitter(Lengths()), None, settings)
        service = Service(work, catalogue or Catalogue(("de", "en", "fr", "pt", "zh", "zh_Hant"), None), detector)
        server = uvicorn.Server(uvicorn.Config(create_app(service, Access(settings), threads), log_config=None))
        running = threads.submit(server.run, [listener])
        try:
            yield listener.getsockname()[1]
        finally:
            backend.running.set()
            server.should_exit = True
            running.result()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def connect(port):
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120))


def send(port, path="/translate", body=None, headers=None, method="POST"):
    """The status and the JSON of the reply. Any body but bytes is sent as JSON."""
    if body is not None and not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"} | (headers or {})
    with connect(port) as connection:
        connection.request(method, path, body, headers or {})
        return reply(connection)


def reply(connection):
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def upload(port, name, data, **changes):
    fields = {"source": "de", "target": "fr"} | changes
    response = HTTP.post(f"http://127.0.0.1:{port}/translate_file", data=fields, files={"file": (name, data)})
    return response.status_code, response.json()


def ask(q, **changes):
    return {"q": q, "source": "de", "target": "fr"} | changes
