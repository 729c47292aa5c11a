"""One request to the instance. Plain HTTP goes over a bare socket, because every HTTP library is slow to import."""

import json
import re
import socket

from orbitwell_client.discovery import find_token, find_url
from orbitwell_client.errors import RequestFailed, no_answer, refusal
from orbitwell_client.hooks.options import Options

_REPLY_BYTES = 4 << 20


def ask(options: Options, route: str, body: dict[str, object] | None = None) -> dict[str, object]:
    """POST the body to a route of the space, or GET it if there is none. The caller keeps the deadline."""
    url, token = find_url(options.data), find_token(options.data)
    if token and not (token.isascii() and token.isprintable()):
        raise RequestFailed("unauthorised", "The token holds a character that no token has.")
    # Half of a surrogate pair, left where a client has cut a string, is not valid in JSON.
    content = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
    plain = re.fullmatch(r"http://((\[[\w:.]+\]|[\w.-]+)(?::(\d{1,5}))?)(/[!-~]*)?", url, re.ASCII)
    if plain is None:
        return _ask_with_httpx(url, token, options.space, route, content)
    authority, host, port, prefix = plain.groups("")
    space = "".join(f"%{byte:02X}" for byte in options.space.encode())
    head = [
        # A reply to HTTP/1.0 is never chunked.
        f"{'POST' if content else 'GET'} {prefix}/api/v1/spaces/{space}/{route} HTTP/1.0",
        f"Host: {authority}",
        *([f"Authorization: Bearer {token}"] if token else []),
        *(["Content-Type: application/json", f"Content-Length: {len(content)}"] if content else []),
    ]
    try:
        raw = _exchange(host.strip("[]"), int(port or 80), "\r\n".join([*head, "", ""]).encode() + (content or b""))
    except (OSError, OverflowError) as error:
        raise no_answer(url, error) from None
    status, reply = read_reply(raw)
    if status == 200 and isinstance(reply, dict):
        return reply
    raise refusal(url, status, reply)


def read_reply(raw: bytes) -> tuple[int, object]:
    """The status, or 0 if it is not HTTP, and the body, or None if it is not JSON."""
    head, _, body = raw.partition(b"\r\n\r\n")
    status = int(head[9:12]) if head.startswith(b"HTTP/1.") and head[9:12].isdigit() else 0
    try:
        return status, json.loads(body)
    except (ValueError, RecursionError):
        return status, None


def _exchange(host: str, port: int, request: bytes) -> bytes:
    # A host given as text would have the IDNA codec imported.
    with socket.create_connection((host.encode(), port)) as connection:  # type: ignore[arg-type]
        connection.sendall(request)
        with connection.makefile("rb") as reply:
            return reply.read(_REPLY_BYTES)


def _ask_with_httpx(url: str, token: str | None, space: str, route: str, content: bytes | None) -> dict[str, object]:
    from orbitwell_client.connection import Connection

    method, fields = ("POST", json.loads(content)) if content else ("GET", {})
    return dict(Connection(url, token, space).in_space(method, route, **fields))
