"""TLS and credentials for the index servers.

The OpenSearch that tests install has no security plugin, and there is no Qdrant server, so a front checks both.
"""

import base64
import ssl
import threading
from contextlib import aclosing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pytest

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.settings import Settings
from orbitwell_recall.indexes.opensearch import OpenSearchIndex
from orbitwell_recall.indexes.qdrant import QdrantIndex, connect
from tests.certificates import issue


@contextmanager
def front(files, header, secret, answer):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(self, body) if self.headers.get(header) == secret else httpx.Response(401, json={})
            self.send_response(reply.status_code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_PUT = do_POST = respond

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(files.certificate, files.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


async def test_opensearch_is_used_over_tls_with_a_password(opensearch_url, tmp_path):
    def relay(request, body):
        headers = {"Content-Type": "application/json"}
        return httpx.request(
            request.command, opensearch_url + request.path, content=body, headers=headers, trust_env=False
        )

    files = issue(tmp_path)
    right = {"opensearch_user": "recall", "opensearch_password": "p@ss:/", "opensearch_ca": files.authority}
    with front(files, "Authorization", f"Basic {base64.b64encode(b'recall:p@ss:/').decode()}", relay) as url:

        def open_index(**changes):
            return OpenSearchIndex.open(url, "guarded", Settings(data=tmp_path, **right | changes))

        async with aclosing(await open_index()) as index:
            await index.space("s", {}).put({7: np.array([10])})
            await index.commit(1)
            assert await index.space("s", {}).search({10: 1.0}, 5) == [7]
        with pytest.raises(Unavailable, match="ORBITWELL_OPENSEARCH_PASSWORD"):
            await open_index(opensearch_password="wrong")
        with pytest.raises(Unavailable, match="ORBITWELL_OPENSEARCH_CA"):
            await open_index(opensearch_ca=None)


async def test_qdrant_is_asked_over_tls_with_its_key(tmp_path):
    files = issue(tmp_path)
    right = {"qdrant_key": "sesame", "qdrant_ca": files.authority}
    with front(files, "api-key", "sesame", lambda *_: httpx.Response(200, json={"result": {"exists": False}})) as url:

        def open_index(**changes):
            return QdrantIndex.open(connect(url, Settings(data=tmp_path, **right | changes)), "guarded")

        async with aclosing(await open_index()) as index:
            assert await index.fetch([1]) == {}
        with pytest.raises(Unavailable, match="ORBITWELL_QDRANT_KEY"):
            await open_index(qdrant_key="wrong")
        with pytest.raises(Unavailable, match="ORBITWELL_QDRANT_CA"):
            await open_index(qdrant_ca=None)
