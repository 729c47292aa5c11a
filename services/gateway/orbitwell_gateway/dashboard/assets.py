"""The styles, scripts and icons. Their path holds a hash of them all, so a browser may keep them for good."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from orbitwell_common.domain.errors import NotFound

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _bodies() -> dict[str, bytes]:
    found = (files(__package__) / "static").iterdir()
    return {file.name: file.read_bytes() for file in found if PurePath(file.name).suffix in _TYPES}


@cache
def version() -> str:
    return hashlib.sha256(b"".join(body for _, body in sorted(_bodies().items()))).hexdigest()[:12]


async def serve(http: HttpRequest) -> Response:
    """During an upgrade, another gateway's page may ask for its own version."""
    if (name := http.path_params["name"]) not in _bodies():
        raise NotFound("The dashboard has no such file.")
    caching = "max-age=31536000, immutable" if http.path_params["version"] == version() else "no-store"
    headers = {"Cache-Control": caching, "X-Content-Type-Options": "nosniff"}
    return Response(_bodies()[name], headers=headers, media_type=_TYPES[PurePath(name).suffix])
