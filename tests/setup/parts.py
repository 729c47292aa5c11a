"""An instance in this process that has no provider, and a scripted provider that checks keys as real ones do."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

from anyio.from_thread import start_blocking_portal

from tests.chat.provider import Provider
from tests.continuity.world import World

KEY = "zqxkey-7Hq2/Lm9Rt4Vb8"
MODELS = ["large-model", "small-model"]


@contextmanager
def unset_world(open_host, embedder):
    with start_blocking_portal() as portal:
        yield World(open_host, embedder, datetime.now(UTC).isoformat(), None, None, portal)


@contextmanager
def listing_provider():
    """Besides `/v1`, it has a path for each way in which an address answers. `asked` has each GET's path and key."""
    with Provider() as server:

        class Listing(server.RequestHandlerClass):
            def do_GET(self):
                path = self.path.partition("?")[0]
                key = self.headers.get("x-api-key") or self.headers.get("authorization", "").partition(" ")[2]
                server.asked.append((self.path, key))
                listed, known = (200, {"data": [{"id": name} for name in MODELS]}), key.startswith("zqxkey")
                refused = 401, {"error": {"message": f"Incorrect API key provided: {key}"}}
                status, body = {
                    "/v1/models": listed if known else refused,
                    "/keyless/v1/models": listed,
                    "/keyless/v1/key": (200, {}) if known else refused,
                    "/gemini/models": listed if known else (400, [{"error": {"message": "API key not valid."}}]),
                    "/bare/v1/models": (200, {"object": "list", "data": None}),
                    "/site/models": (200, "<html>"),
                    "/moved/models": (308, ""),
                    "/broken/models": (500, {"error": {"message": f"No database for {key}"}}),
                }.get(path, (404, "page not found"))
                self._whole(status, json.dumps(body).encode(), {"Location": f"{server.url}/models"})

        server.RequestHandlerClass, server.asked, server.root = Listing, [], server.url.removesuffix("/v1")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.go_on.set()
            server.shutdown()


def save(http, base_url, **fields):
    return http.post("/api/v1/provider", json={"base_url": base_url, **fields}).raise_for_status().json()


def chat(http, text="Hello there."):
    return http.post("/v1/chat/completions", json={"model": MODELS[0], "messages": [{"role": "user", "content": text}]})
