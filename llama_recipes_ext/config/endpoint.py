"""Where an OpenAI-compatible server is, and which of the environment's keys it may be sent."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from llama_recipes_ext.errors import XConstError


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)  # as it was given, perhaps with credentials
    model: str  # its name there
    is_raw: bool  # it completes our own prompt, instead of chatting
    key_variable: str | None
    concurrency: int
    retries: int

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path
        except ValueError:
            usable = False
        if not usable or not self.url.isprintable():
            raise XConstError("--endpoint takes a URL such as https://api.openai.com/v1 or http://localhost:8000/v1.")

    @property
    def address(self) -> str:
        """The URL without user, password or query: the only form that is shown or stored."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"

    @property
    def is_openai(self) -> bool:
        parts = urlsplit(self.url)
        return (parts.scheme, parts.hostname) == ("https", "api.openai.com")

    def key(self) -> str | None:
        variable = self.key_variable or ("OPENAI_API_KEY" if self.is_openai else None)
        if variable is None:
            return None
        key = os.environ.get(variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            # The flag's value is not repeated, since it may be the key itself.
            named = "The environment variable that --api_key_env names" if self.key_variable else variable
            raise XConstError(f"{named} holds no key.")
        return key
