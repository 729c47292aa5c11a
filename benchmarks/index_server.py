"""A scripted Qdrant and OpenSearch on loopback, which takes writes, finds nothing, and fails when it is told to."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Reply = tuple[int, dict[str, str], bytes]

JSON = {"Content-Type": "application/json"}
_COLLECTION = {
    "status": "green",
    "optimizer_status": "ok",
    "segments_count": 1,
    "payload_schema": {},
    "config": {
        "hnsw_config": {"m": 0, "ef_construct": 100, "full_scan_threshold": 10_000},
        "optimizer_config": {"default_segment_number": 0, "flush_interval_sec": 5},
    },
}


def rate_limited(retry_after: str | None) -> Reply:
    headers = JSON | ({"Retry-After": retry_after} if retry_after else {})
    return 429, headers, b'{"status": {"error": "Rate limit exceeded"}}'


class IndexServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults: list[Reply | None] = []
        """The next replies. For None it hangs up."""
        self.write_faults: list[Reply | None] = []
        """The same for Qdrant's writes alone."""
        self.refused_items = 0
        """How many documents of OpenSearch's next bulks it turns away."""
        self.held: dict[int, object] = {}
        self._collection: dict[str, Any] | None = None

    def reply(self, method: str, path: str, body: bytes) -> Reply | None:
        if faults := self.faults or (method == "PUT" and self.write_faults):
            return faults.pop()
        if path.startswith("/collections/"):
            result = self._qdrant(method, path.split("/", 3)[3:], json.loads(body or b"{}"))
            return 200, JSON, json.dumps({"result": result}).encode()
        keys = [json.loads(line)["index"]["_id"] for line in body.splitlines()[::2] if path.endswith("/_bulk")]
        items = [{"index": {"status": self._store(key)}} for key in keys]
        return 200, JSON, json.dumps({"acknowledged": True, "found": False, "items": items}).encode()

    def _qdrant(self, method: str, path: list[str], body: Any) -> object:
        match method, *path:
            case "GET", "exists":
                return {"exists": self._collection is not None}
            case ("GET",):
                return self._collection
            case ("PUT",):
                self._collection = json.loads(json.dumps(_COLLECTION))
                self._collection["config"]["params"] = {"vectors": body["vectors"]}
                return True
            case "POST", "points":
                marks = (id for id in body["ids"] if id in self.held and not body.get("with_vector"))
                return [{"id": id, "payload": self.held[id]} for id in marks]
            case "POST", "points/query":
                return {"points": []}
            case "PUT", "points":
                self.held.update(zip(body["batch"]["ids"], body["batch"]["payloads"], strict=True))
        return {"status": "completed"}

    def _store(self, key: int) -> int:
        if self.refused_items:
            self.refused_items -= 1
            return 429
        self.held[key] = None
        return 201


class _Handler(BaseHTTPRequestHandler):
    server: IndexServer

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if reply := self.server.reply(self.command, self.path.partition("?")[0], body):
            status, headers, content = reply
            self.send_response_only(status)
            for name, value in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_PUT = do_POST = do_GET


@contextmanager
def index_server() -> Iterator[IndexServer]:
    with IndexServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
