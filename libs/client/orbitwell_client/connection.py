"""JSON requests to one space of a running instance."""

import json
from typing import Any
from urllib.parse import quote

import httpx


class RequestFailed(Exception):
    """`code` is the server's error code, or `unreachable`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Connection:
    def __init__(self, url: str, token: str | None, space: str = "default") -> None:
        self._url = url.rstrip("/") if "://" in url else f"http://{url.rstrip('/')}"
        self._space = space
        headers = {b"Authorization": f"Bearer {token}".encode()} if token else {}
        # A proxy from the environment has no business seeing what goes to this machine.
        local = any(f"//{host}" in self._url for host in ("127.", "localhost", "[::1]"))
        self._http = httpx.Client(headers=headers, timeout=httpx.Timeout(330, connect=5), trust_env=not local)

    def in_space(self, method: str, *path: str, **fields: Any) -> Any:
        return self.call(method, "spaces", self._space, *path, **fields)

    def call(self, method: str, *path: str, **fields: Any) -> Any:
        """Call the route under `/api/v1` that has these path segments. Fields that are None are left out."""
        fields = {name: value for name, value in fields.items() if value is not None}
        url = "/".join([self._url, "api/v1", *(quote(segment, safe="").replace(".", "%2E") for segment in path)])
        try:
            if method in ("POST", "PATCH"):
                body = json.dumps(fields, ensure_ascii=False).encode(errors="surrogateescape")
                response = self._http.request(method, url, content=body, headers={"Content-Type": "application/json"})
            else:
                response = self._http.request(method, url, params=fields)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RequestFailed(
                "unreachable",
                f"Orbitwell does not answer at {self._url} ({type(error).__name__}). "
                "Start it with `orbitwell serve`, or set ORBITWELL_URL.",
            ) from error
        try:
            reply = response.json()
            if response.is_success:
                return reply
            raise RequestFailed(reply["error"]["code"], reply["error"]["message"])
        except (ValueError, KeyError, TypeError):
            raise RequestFailed(
                "unreachable", f"What answers at {self._url} is not Orbitwell (status {response.status_code})."
            ) from None

    def close(self) -> None:
        self._http.close()
