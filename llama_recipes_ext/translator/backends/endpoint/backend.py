"""Sending requests to a server side by side, without showing its keys in any message."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Any, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

from llama_recipes_ext.config.endpoint import Endpoint
from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.errors import XConstError, printable
from llama_recipes_ext.translator.requests import More, Request, Translation, as_line


class Asker(Protocol):
    """One of the server's interfaces."""

    def ask(self, client: Any, model: str, request: Request, settings: DecodingSettings) -> Translation: ...


class EndpointBackend:
    def __init__(self, endpoint: Endpoint, asker: Asker) -> None:
        import openai

        self.endpoint, self._asker = endpoint, asker
        key, parts = endpoint.key(), urlsplit(endpoint.url)
        query = dict(parse_qsl(parts.query))
        secrets = [key, parts.password or parts.username, *(value for value in query.values() if len(value) > 4)]
        self._secrets = {form for secret in secrets if secret for form in (secret, unquote(secret))}
        self._client = openai.OpenAI(
            base_url=parts._replace(query="", fragment="").geturl(),
            api_key=key or "none",  # or the client would take OPENAI_API_KEY
            default_query=query,
            default_headers={} if endpoint.is_openai else _without_openai_account(key),
            max_retries=endpoint.retries,
        )

    def check(self, requests: Sequence[Request], settings: DecodingSettings) -> None:
        for request in requests:
            request.check_size()

    def release(self) -> None:
        pass

    def answer(
        self, requests: Sequence[Request], settings: DecodingSettings, more: More = tuple
    ) -> Iterator[tuple[int, Translation]]:
        """After a failure nothing new is sent, but the answers under way are handed over: they are paid for."""

        def ask(index: int, request: Request) -> None:
            try:
                arrived.put((index, self._translate(request, settings)))
            except Exception as error:
                arrived.put((index, error))

        self.check(requests, settings)
        arrived: SimpleQueue[tuple[int, Translation | Exception]] = SimpleQueue()
        waiting, under_way, failure = deque(enumerate(requests)), 0, None
        while waiting or under_way:
            while waiting and under_way < self.endpoint.concurrency:
                # Unlike an executor's threads, these do not keep Ctrl-C waiting for a server that hangs.
                Thread(target=ask, args=waiting.popleft(), daemon=True).start()
                under_way += 1
            index, outcome = arrived.get()
            under_way -= 1
            if isinstance(outcome, Translation):
                yield index, outcome
            else:
                failure = failure or outcome
                waiting.clear()
        if failure:
            raise failure

    def _translate(self, request: Request, settings: DecodingSettings) -> Translation:
        import openai

        hinted = request.with_hints(shows_examples=False)
        try:
            found = self._asker.ask(self._client, self.endpoint.model, hinted, settings)
        except openai.APIStatusError as error:
            raise self._failure(request, f"answered {error.status_code}: {error.body}") from None
        except openai.APIConnectionError as error:
            raise self._failure(request, f"did not answer: {error.__cause__ or error}") from None
        except (openai.APIError, ValueError, AttributeError, TypeError, LookupError):
            raise self._failure(request, "did not answer with a completion. Does its URL end in /v1?") from None
        whole_characters = as_line(found.text).encode(errors="replace").decode()  # JSON can carry half of one
        return Translation(whole_characters, found.fault)

    def _failure(self, request: Request, cause: str) -> XConstError:
        for secret in sorted(self._secrets, key=len, reverse=True):  # servers repeat a key that they refuse
            cause = cause.replace(secret, "***")
        return XConstError(f"{request.place}: {self.endpoint.address} {printable(cause[:400])}")


def _without_openai_account(key: str | None) -> dict[str, Any]:
    """Headers that cancel what the client takes from OPENAI_* variables."""
    import openai

    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    names = [name for name in ["OpenAI-Organization", "OpenAI-Project", *custom] if name.lower() != "authorization"]
    return dict.fromkeys(filter(None, names), openai.omit) | {"Authorization": f"Bearer {key or 'none'}"}
