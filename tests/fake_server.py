"""A server on loopback that speaks the OpenAI API, and misbehaves to order."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def listing(*places):
    """Return a reply with a dict of log-probabilities for each written token, which leads it."""
    content = [
        {
            "token": next(iter(listed)),
            "top_logprobs": [{"token": token, "logprob": value} for token, value in listed.items()],
        }
        for listed in places
    ]
    return {"choices": [{"logprobs": {"content": content}}], "usage": {"prompt_tokens": 7}}


def streamed(*pieces, finish="stop"):
    """Return the events of a written reply. With no ``finish``, it breaks off."""
    ending = [{"choices": [{"delta": {}, "finish_reason": finish}]}] if finish else []
    return [*({"choices": [{"delta": {"content": piece}}]} for piece in pieces), *ending]


GOOD = listing({"A": -1.0, "B": -2.0, "C": -3.0})


class FakeServer(ThreadingHTTPServer):
    """Answers from ``script`` while it lasts, and then by ``respond(body)``.

    An answer is a status, or "hang" or "drop", and a payload: bytes, a list of events, an iterator
    of a stream's bytes, or JSON.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.spec = {"model": "fake", "base_url": f"http://127.0.0.1:{self.server_port}/v1"}
        self.script, self.respond, self.delay = [], lambda body: (200, GOOD), 0
        self.retry_after = "0.01"
        self.requests, self.open, self.most_open = [], 0, 0
        self.lock, self.closing = threading.Lock(), threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fake = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with fake.lock:
            fake.requests.append((body, str(self.headers)))
            scripted = fake.script.pop(0) if fake.script else None
            fake.open += 1
            fake.most_open = max(fake.most_open, fake.open)
        status, payload = scripted or fake.respond(body)
        time.sleep(fake.delay)
        if status == "hang":
            fake.closing.wait()
        with fake.lock:
            fake.open -= 1
        if status not in ("hang", "drop"):
            with suppress(ConnectionError):
                self._send(status, payload)

    def _send(self, status, payload):
        self.send_response(status)
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.send_header("Location", "/elsewhere")
        if isinstance(payload, list):
            payload = (f"data: {json.dumps(event)}\n\n".encode() for event in payload)
        if isinstance(payload, Iterator):
            self.send_header("Content-Type", "text/event-stream")
        else:
            payload = [payload if isinstance(payload, bytes) else json.dumps(payload).encode()]
        self.end_headers()
        self.wfile.writelines(payload)

    def log_message(self, *_):
        pass


@contextmanager
def fake_server():
    with FakeServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
