"""`xconst serve`."""

import logging
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import ServeSettings
from llama_recipes_ext.errors import XConstError, require
from llama_recipes_ext.server.detection import Detector
from llama_recipes_ext.server.sharing import SharedBatches
from llama_recipes_ext.translator.backends.registry import load_backend
from llama_recipes_ext.translator.guard.retries import guard_of
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.pipeline import checking

if TYPE_CHECKING:
    from fastapi import FastAPI

logger = logging.getLogger(__name__)
_GRACE_SECONDS = 30
_SPARE_THREADS = 8  # so that a full queue can still be reported


def serve(settings: ServeSettings) -> None:
    for module in ("fastapi", "uvicorn", "python_multipart"):
        require(module, "xconst serve", "serve")
    from llama_recipes_ext.server.access import Access
    from llama_recipes_ext.server.app import create_app
    from llama_recipes_ext.server.catalogue import Catalogue
    from llama_recipes_ext.server.service import Service
    from llama_recipes_ext.server.work import Work

    access, source = Access(settings), ModelSource.of(settings)
    catalogue = Catalogue(list(map(source.language, settings.languages)), source.trained_directions)
    pivot = settings.pivot and source.language(settings.pivot)
    checked = checking(source, guard_of(source, settings))
    splitter = Splitter.of(source, settings.split_sentences)
    detector = Detector.at_hand(settings.lid_model, source.guard_file(runs.GUARD_IDENTIFIER))
    if detector is None:
        logger.info("source=auto is off. For it, run `xconst data fetch --datasets lid` or give --lid_model.")
    with (
        _listen(settings.host, settings.port) as listener,
        ThreadPoolExecutor(settings.max_queue + _SPARE_THREADS) as threads,
        closing(SharedBatches(partial(load_backend, source, settings, settings.device), settings)) as batches,
    ):
        service = Service(Work(batches, checked, splitter, pivot, settings), catalogue, detector)
        _run(create_app(service, access, threads), listener)


def _listen(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is found at once."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise XConstError(f"Can't listen on {host}, port {port}: {error.strerror}.") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run(app: "FastAPI", listener: socket.socket) -> None:
    import uvicorn

    # The access log would hold query strings, and the form parser's warnings quote the bytes that it rejects.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", ws="none", lifespan="off", timeout_graceful_shutdown=_GRACE_SECONDS
    )
    host, port = listener.getsockname()[:2]
    # uvicorn finishes the open requests on either signal, and then raises it again.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(f"http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
        uvicorn.Server(config).run([listener])
