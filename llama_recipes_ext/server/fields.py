"""A request's parameters, from JSON, a form or the query string."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile

Fields = Mapping[str, Any]
_UPLOAD_SECONDS = 60
_OTHER_FIELDS = 16  # beside the texts


class Upload(NamedTuple):
    name: str
    data: bytes


async def read_fields(request: Request, max_bytes: int, max_texts: int) -> Fields:
    body, most = await _body(request, max_bytes), max_texts + _OTHER_FIELDS
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    try:
        if kind.endswith(("/json", "+json")):
            fields = json.loads(body)
        elif kind == "multipart/form-data":
            fields = await _multipart(request, body, most)
        else:
            fields = _url_encoded(body, most)
        if isinstance(fields, dict):
            return _url_encoded(request.scope["query_string"], most) | fields
    except (ValueError, RecursionError):
        pass
    raise invalid(f"send a JSON object, or a form of at most {max_texts} texts, in UTF-8")


def invalid(cause: str) -> HTTPException:
    return HTTPException(400, f"Invalid request: {cause}")


def required_text(fields: Fields, name: str) -> str:
    if not fields.get(name):
        raise invalid(f"missing {name} parameter")
    return _text(fields[name], name)


def is_set(fields: Fields, name: str) -> bool:
    return str(fields.get(name)).lower() in ("true", "1")


def texts_in(fields: Fields, max_texts: int) -> list[str]:
    if not isinstance(texts := fields.get("q"), list) or not texts:
        return [required_text(fields, "q")]
    if len(texts) > max_texts:
        raise invalid(f"request ({len(texts)}) exceeds text limit ({max_texts})")
    return [_text(text, "each item of q") for text in texts]


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise invalid(f"{name} must be a string")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise invalid(f"{name} holds half of a character (a lone surrogate)") from None
    return value


async def _body(request: Request, max_bytes: int) -> bytes:
    """Starlette's own limit answers in plain text, which LibreTranslate's clients can't read."""
    too_large = HTTPException(413, f"Invalid request: the body exceeds the limit of {max_bytes:,} bytes")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The request did not arrive within {_UPLOAD_SECONDS} seconds") from None
    return bytes(body)


def _url_encoded(data: bytes, most: int) -> dict[str, Any]:
    """Starlette's parser takes unescaped UTF-8, as `curl -d` sends it, for Latin-1."""
    return _gathered(parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=most))


async def _multipart(request: Request, body: bytes, most: int) -> dict[str, Any]:
    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    async with Request(request.scope, receive).form(max_files=1, max_fields=most, max_part_size=len(body)) as form:
        return _gathered([(name, await _in_memory(value)) for name, value in form.multi_items()])


async def _in_memory(part: str | UploadFile) -> str | Upload:
    return part if isinstance(part, str) else Upload(part.filename or "", await part.read())


def _gathered(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A field that comes more than once is a list."""
    values: dict[str, list[Any]] = {}
    for name, value in items:
        values.setdefault(name, []).append(value)
    return {name: found if len(found) > 1 else found[0] for name, found in values.items()}
