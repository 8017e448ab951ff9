"""The routes, and how every failure becomes LibreTranslate's `{"error": ...}` without reaching the log as text."""

import asyncio
import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.server.access import Access
from llama_recipes_ext.server.downloads import Downloads
from llama_recipes_ext.server.fields import Fields, invalid, read_fields
from llama_recipes_ext.server.page import page_routes
from llama_recipes_ext.server.service import Service
from llama_recipes_ext.server.turns import Dropped

logger = logging.getLogger(__name__)
Call = Callable[[Fields, threading.Event], Any]


def create_app(service: Service, access: Access, threads: Executor) -> FastAPI:
    async def check_caller(request: Request) -> None:
        access.check_caller(request.headers)

    async def outcome(request: Request, call: Call) -> Any:
        try:
            fields = await read_fields(request, service.work.settings.max_body_bytes, service.work.max_texts)
            access.check_key(fields.get("api_key"))
            return await _while_connected(request, call, fields, threads)
        except (Exception, asyncio.CancelledError) as error:
            raise _as_http(error) from None

    downloads = Downloads()
    app = FastAPI(openapi_url=None, dependencies=[Depends(check_caller)])
    app.include_router(page_routes())
    if access.has_keys:
        # The key travels in the request, so a page gains nothing from the browser that it runs in.
        app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.post("/translate")
    async def translate(request: Request) -> JSONResponse:
        return JSONResponse(await outcome(request, service.translate))

    @app.post("/translate_file")
    async def translate_file(request: Request) -> JSONResponse:
        download, remarks = await outcome(request, service.translate_file)
        url = request.url_for("download_file", token=downloads.keep(download))
        return JSONResponse({"translatedFileUrl": str(url)} | remarks)

    @app.get("/download_file/{token}")
    async def download_file(token: str) -> Response:
        return downloads.response(token)

    @app.post("/detect")
    async def detect(request: Request) -> JSONResponse:
        return JSONResponse(await outcome(request, service.detect))

    @app.api_route("/languages", methods=["GET", "POST"])
    async def languages() -> JSONResponse:
        return JSONResponse(service.catalogue.listing())

    @app.get("/frontend/settings")
    async def frontend_settings() -> JSONResponse:
        return JSONResponse(service.frontend_settings(access.has_keys))

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> JSONResponse:
        return JSONResponse({"status": "ok", "queued": service.work.queued})

    return app


async def _while_connected(request: Request, call: Call, fields: Fields, threads: Executor) -> Any:
    gone = threading.Event()
    work = asyncio.get_running_loop().run_in_executor(threads, call, fields, gone)
    disconnect = asyncio.ensure_future(request.receive())  # after the body, nothing else can come
    try:
        await asyncio.wait([work, disconnect], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        gone.set()
        work.cancel()
        disconnect.cancel()


def _as_http(error: BaseException) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, XConstError):
        return invalid(str(error))
    if isinstance(error, Dropped | ClientDisconnect | asyncio.CancelledError):
        return HTTPException(503, "The server is shutting down")  # nobody reads it in the other case
    # An exception's message may quote the user's text. Its type and its place in the code cannot.
    cause = error.__cause__ or error
    logger.error(f"A request failed with {type(cause).__name__}:\n{''.join(traceback.format_tb(cause.__traceback__))}")
    return HTTPException(500, "Cannot translate text: the model failed")
