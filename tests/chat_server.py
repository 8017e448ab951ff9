"""A real HTTP server on loopback that speaks OpenAI's chat completions."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support import SAMPLE

ROWS = SAMPLE[:80]
ROW_OF = {text: row for row in ROWS for text in row.values()}
CODES = {"English": "en", "German": "de", "French": "fr", "Spanish": "es"}


class Call(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][0]["content"]

    @property
    def source(self):
        return self.prompt.split("\n")[1].partition(": ")[2]

    @property
    def target_language(self):
        return self.prompt.split("\n")[2].rstrip(":")


def completion(text, finish_reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return 200, {"id": "1", "object": "chat.completion", "created": 0, "model": "any", "choices": [choice]}


def perfect(call):
    return completion(ROW_OF[call.source][CODES[call.target_language]])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.calls.append(call)
        status, answer = self.server.reply(call)
        data = json.dumps(answer).encode()
        self.send_response(status)
        for header in {"Content-Type": "application/json", "Content-Length": len(data), "retry-after-ms": 1}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *words):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, address):
        """Clients are killed on purpose."""


@contextmanager
def chat_server(reply):
    """`reply` turns a `Call` into a status and a body. The server has it, `calls` and `url` as attributes."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.reply, server.calls, server.url = reply, [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
