"""JSON requests to one space of a running instance."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import httpx

from orbitwell_client.discovery import base_url
from orbitwell_client.errors import no_answer, refusal

# Erasure, the slowest thing that is asked for every day, may take five minutes.
PATIENCE_SECONDS = 330.0


class Connection:
    def __init__(self, url: str, token: str | None, space: str = "default", seconds: float = PATIENCE_SECONDS) -> None:
        self.url = base_url(url)
        self.space = space
        headers = {b"X-Orbitwell-Space": space.strip().encode(), b"Accept": b"application/json, text/event-stream"}
        if token:
            headers[b"Authorization"] = f"Bearer {token}".encode()
        # A proxy from the environment has no business seeing what goes to this machine.
        local = any(f"{before}{host}" in self.url for before in ("//", "@") for host in ("127.", "localhost", "[::1]"))
        timeout = httpx.Timeout(seconds, connect=min(seconds, 5))
        self._http = httpx.Client(headers=headers, timeout=timeout, trust_env=not local)

    def in_space(self, method: str, *path: str, **fields: Any) -> Any:
        return self.call(method, "spaces", self.space, *path, **fields)

    def call(self, method: str, *path: str, **fields: Any) -> Any:
        """Call the route under `/api/v1` that has these path segments. Fields that are None are left out."""
        given = {name: value for name, value in fields.items() if value is not None}
        return self.send(method, ("api", "v1", *path), given)

    def send(self, method: str, path: Sequence[str], fields: Mapping[str, Any] = {}, also: int = 200) -> Any:
        """Call any path with exactly these fields. `also` is a further status whose reply is no error."""
        url = "/".join([self.url, *(quote(segment, safe="").replace(".", "%2E") for segment in path)])
        try:
            if method in ("POST", "PUT", "PATCH"):
                body = json.dumps(fields, ensure_ascii=False).encode(errors="surrogateescape")
                response = self._http.request(method, url, content=body, headers={"Content-Type": "application/json"})
            else:
                response = self._http.request(method, url, params=fields)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise no_answer(self.url, error) from error
        reply = _json_of(response)
        if isinstance(reply, dict) and (response.is_success or response.status_code == also):
            return reply
        raise refusal(self.url, response.status_code, reply)

    def download(self, *path: str) -> Iterator[bytes]:
        try:
            with self._http.stream("GET", "/".join([self.url, *path])) as response:
                if not response.is_success:
                    response.read()
                    raise refusal(self.url, response.status_code, _json_of(response))
                yield from response.iter_bytes()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise no_answer(self.url, error) from error

    def close(self) -> None:
        self._http.close()


def _json_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None
