"""The typed client."""

import os
from pathlib import Path
from typing import Self

from orbitwell_client.connection import PATIENCE_SECONDS, Connection
from orbitwell_client.discovery import base_url, data_folder, find_token, find_url
from orbitwell_client.generated.methods import Methods


class Client(Methods):
    """One space of a running instance. It can be shared between threads, and raises `RequestFailed`.

    What is not given comes from ORBITWELL_URL, ORBITWELL_TOKEN and ORBITWELL_SPACE, and then from the data folder of a
    local instance. The token in that folder is sent to no other `url` than its own.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        space: str | None = None,
        data: Path | None = None,
        timeout: float = PATIENCE_SECONDS,
    ) -> None:
        folder = data_folder(data)
        found = find_url(folder)
        if token is None:
            token = find_token(folder) if base_url(url or found) == found else os.environ.get("ORBITWELL_TOKEN")
        space = space or os.environ.get("ORBITWELL_SPACE") or "default"
        self._connection = Connection(url or found, token, space, timeout)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
