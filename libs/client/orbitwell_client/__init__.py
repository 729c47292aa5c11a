"""Reaching a running Orbitwell. Imports here stay light, because prompt hooks start on every prompt."""

from orbitwell_client.errors import RequestFailed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orbitwell_client.client import Client
    from orbitwell_client.generated import inputs, replies
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "Client":
            return import_module("orbitwell_client.client").Client
        if name in ("inputs", "replies"):
            return import_module(f"orbitwell_client.generated.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = ["Client", "RequestFailed", "inputs", "replies"]
