"""Translated files, until they are fetched. They stay in memory, and only the event loop touches them."""

import asyncio
import secrets
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from fastapi import HTTPException, Response

_SECONDS = 600
_MOST_BYTES = 100 * 10**6
_MOST_FILES = 1000


class Download(NamedTuple):
    name: str
    data: bytes


class Downloads:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[Download, asyncio.TimerHandle]] = {}  # the oldest first

    def keep(self, download: Download) -> str:
        """The name to fetch it by. Clients send no key for that, so the name must be as hard to guess as one."""
        while self._kept and not self._has_room_for(download):
            self._forget(next(iter(self._kept)))
        token = secrets.token_hex(16) + Path(download.name).suffix
        self._kept[token] = download, asyncio.get_running_loop().call_later(_SECONDS, self._forget, token)
        return token

    def response(self, token: str) -> Response:
        """A browser must save it. An uploaded page would otherwise run its scripts as this server's own."""
        if token not in self._kept:
            raise HTTPException(404, "There is no such file, or it has expired. Translate it again")
        download, _ = self._kept[token]
        name = quote(download.name, safe="")
        headers = {
            "Content-Disposition": f"attachment; filename=\"{name}\"; filename*=UTF-8''{name}",
            "Content-Security-Policy": "default-src 'none'; sandbox",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(download.data, media_type="application/octet-stream", headers=headers)

    def _has_room_for(self, download: Download) -> bool:
        taken = sum(len(kept.data) for kept, _ in self._kept.values())
        return len(self._kept) < _MOST_FILES and taken + len(download.data) <= _MOST_BYTES

    def _forget(self, token: str) -> None:
        _, expiry = self._kept.pop(token)
        expiry.cancel()
