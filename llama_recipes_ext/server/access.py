"""Who may use the server: anyone with a key or, when it has no keys, programs on this machine and its own page."""

import hashlib
import hmac
import os
import re
from collections.abc import Mapping
from ipaddress import ip_address

from fastapi import HTTPException

from llama_recipes_ext.config.translation import KEY_VARIABLE, ServeSettings
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError


class Access:
    def __init__(self, settings: ServeSettings) -> None:
        self._digests = [_digest(key) for key in _keys(settings)]
        self.has_keys = bool(self._digests)
        if not self.has_keys and not _is_loopback(settings.host):
            raise XConstError(
                f"--host {settings.host} lets other machines in, so it needs an API key. "
                f"Set {KEY_VARIABLE}, or give --api_key_file."
            )

    def check_caller(self, headers: Mapping[str, str]) -> None:
        """Any web page can make a browser post a form to loopback, or point its own name at it and read the reply."""
        if self.has_keys:
            return
        host = headers.get("host", "")
        if not _is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            raise HTTPException(403, "Without an API key, this server answers only as localhost or a loopback address")
        own = f"http://{host}"
        if headers.get("origin", own) != own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise HTTPException(403, "Without an API key, this server answers no web page but its own")

    def check_key(self, key: object) -> None:
        if not self.has_keys:
            return
        if not key:
            raise HTTPException(403, "Please contact the server operator to get an API key")
        # Digests are all of one length, and every one is compared, so the time taken says nothing about a key.
        if not isinstance(key, str) or not sum(hmac.compare_digest(_digest(key), known) for known in self._digests):
            raise HTTPException(403, "Invalid API key")


def _keys(settings: ServeSettings) -> list[str]:
    keys = list(read_lines(settings.api_key_file)) if settings.api_key_file else []
    if settings.api_key_file and not "".join(keys).strip():
        raise XConstError(f"{settings.api_key_file} holds no key. Write one key a line.")
    return [key.strip() for key in [*keys, os.environ.get(KEY_VARIABLE, "")] if key.strip()]


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


def _is_loopback(host: str) -> bool:
    """No name is looked up: what it stands for can change."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
