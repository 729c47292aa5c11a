"""From a typed method's arguments to a request, and from the reply to its type."""

from typing import Any, TypeVar

import msgspec
from msgspec import UNSET

from orbitwell_client.connection import Connection
from orbitwell_client.errors import RequestFailed

R = TypeVar("R")


class Calls:
    _connection: Connection

    def _call(self, method: str, route: str, reply: type[R], arguments: dict[str, Any]) -> R:
        fields = {name: value for name, value in arguments.items() if name != "self"}
        if "{space}" in route:
            fields["space"] = self._connection.space
        path = [str(fields.pop(part[1:-1])) if part.startswith("{") else part for part in route.split("/")[1:]]
        if "" in path:
            raise RequestFailed("invalid", f"An id or name in {route} is empty.")
        # A query string has no null. In a body it clears a field, or is the same as leaving it out.
        left_out = (UNSET,) if method in ("POST", "PUT", "PATCH") else (UNSET, None)
        given = {name: value for name, value in fields.items() if not any(value is each for each in left_out)}
        answer = self._connection.send(method, ["api", "v1", *path], msgspec.to_builtins(given, enc_hook=_builtin))
        try:
            return msgspec.convert(answer, reply)
        except msgspec.ValidationError as error:
            raise RequestFailed("unexpected_reply", f"{error}. Use the server's version of Orbitwell.") from None


def _builtin(value: Any) -> object:
    """Any other mapping or sequence."""
    return dict(value) if hasattr(value, "keys") else list(value)
