"""A strict, scripted provider of all three protocols, on loopback."""

import itertools
import json
import select
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.chat import models, rules, wire
from tests.chat.wire import Say


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict
    key: str


class Provider(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.ids = itertools.count(1)
        self.held = set()
        """The connections that are being kept waiting."""
        self.reset()

    def reset(self):
        self.script, self.seen, self.refusals = deque(), [], []
        self.declined = []
        """What one of `models` refused, which is no fault of the gateway's."""
        self.strict = True
        self.go_on = threading.Event()

    def will(self, *replies):
        self.script.extend(Say(reply) if isinstance(reply, str) else reply for reply in replies)

    @property
    def last(self):
        return self.seen[-1].body

    @property
    def sent(self):
        """The last request as text."""
        return json.dumps(self.last, ensure_ascii=False)

    def handle_error(self, *_):
        """A gateway that hangs up is no fault."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._whole(200, json.dumps({"data": [{"id": "their-model"}]}).encode())

    def do_POST(self):
        provider, path = self.server, self.path.removeprefix("/v1/")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        key = headers.get("x-api-key") if "messages" in path else headers.get("authorization", "").partition(" ")[2]
        provider.seen.append(Seen(path, headers, body, key))
        try:
            if provider.strict:
                self._check(path, headers, body, key)
        except models.Declined as error:
            provider.declined.append(error.body)
            return self._whole(error.status, json.dumps(error.body).encode())
        except (rules.Refused, KeyError, TypeError) as error:
            provider.refusals.append(repr(error))
            refusal = {"type": "error", "error": {"type": "invalid_request_error", "message": str(error)}}
            return self._whole(400, json.dumps(refusal).encode())
        if path.endswith("count_tokens"):
            return self._whole(200, json.dumps({"input_tokens": len(json.dumps(body["messages"]))}).encode())
        id = next(provider.ids)
        say = provider.script.popleft() if provider.script else Say(f"Noted ({id}).")
        if say.raw is not None:
            return self._whole(say.status, say.raw, say.headers)
        if body.get("stream"):
            return self._stream(say, self._events(path, body, say, id), named="messages" in path)
        if say.then == "hang":
            return self._hold()
        return self._whole(200, json.dumps(self._reply(path, body, say, id)).encode(), say.headers)

    def _check(self, path, headers, body, key):
        rules.require(key, "No API key")
        models.check(body)
        if path == "chat/completions":
            rules.check_completions(body, reasons=body["model"] == "reasoner")
        elif path == "responses":
            rules.check_responses(body)
        else:
            rules.require("anthropic-version" in headers, "anthropic-version: header is required")
            rules.check_messages(body, counting=path.endswith("count_tokens"))

    def _reply(self, path, body, say, id):
        if path == "messages":
            return wire.message(say, id, rules.signature(body, len(body["messages"]), say.thought))
        return wire.response(say, id) if path == "responses" else wire.completion(say, id)

    def _events(self, path, body, say, id):
        if path == "messages":
            return wire.message_events(say, id, rules.signature(body, len(body["messages"]), say.thought))
        if path == "responses":
            return wire.response_events(say, id)
        return wire.completion_events(say, id, body.get("stream_options", {}).get("include_usage"))

    def _whole(self, status, raw, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(raw)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(raw)

    def _stream(self, say, events, named):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self._write(events[: say.events], say.write_bytes)
        if say.then == "wait":
            self.server.go_on.wait(60)
            self._write(events[say.events :])
        elif say.then == "error":
            error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
            self._write([wire.event(error, named)])
        if say.then == "hang":
            self._hold()
        elif say.then == "drop":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _write(self, events, size=0):
        raw = b"".join(events)
        for chunk in [raw[start : start + size] for start in range(0, len(raw), size)] if size else events:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _hold(self):
        """Until the gateway closes the connection."""
        self.server.held.add(self)
        with suppress(OSError):
            select.select([self.connection], [], [], 120)
        self.server.held.discard(self)
        self.close_connection = True

    def log_message(self, *_):
        pass
