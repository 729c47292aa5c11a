"""What a tool is: a struct of its arguments, whose docstring tells a model when to call it."""

import inspect
import re
from abc import abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Literal, Self, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct

from orbitwell_common.errors import Invalid, TooLarge
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.writes import GetSettings
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.edge import Visit, permitted

R = TypeVar("R")

# They are enforced all the same. In a schema they would cost tokens in every prompt and tell a model nothing.
_UNSAID = ("title", "minLength", "maxLength", "maxItems", "examples", "pattern")


@dataclass(frozen=True)
class Space:
    """The caller's space, with the caller's rights."""

    host: Host
    visit: Visit

    async def ask(self, request: Request[R]) -> R:
        # Building a struct does not check the limits of its fields.
        checked = converted(msgspec.to_builtins(request), type(request))
        return await self.host.bus.ask(self.visit.space, permitted(self.visit.caller, checked))

    @property
    def now(self) -> datetime:
        return self.host.clock()

    async def zone(self) -> ZoneInfo:
        """Whatever the caller's rights, since a write may name a date too."""
        return (await self.host.bus.ask(self.visit.space, GetSettings())).zone


class Signature(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A tool as a client knows it. Its name is that of its class, in snake case."""

    effect: ClassVar[Literal["reads", "adds", "destroys"]]
    """`destroys` is for whatever may overwrite, hide or erase. That a recall counts as a use is still reading."""

    @classmethod
    def tool_name(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    @cache
    def definition(cls) -> dict[str, Any]:
        """As `tools/list` gives it."""
        _, components = msgspec.json.schema_components([cls])
        schema = _plain(components[cls.__name__])
        del schema["description"]
        hints = {"readOnlyHint": cls.effect == "reads", "destructiveHint": cls.effect == "destroys"}
        return {
            "name": cls.tool_name(),
            "description": " ".join((inspect.getdoc(cls) or "").split()),
            "inputSchema": schema,
            "annotations": hints | {"openWorldHint": False},
        }

    @classmethod
    def read(cls, arguments: dict[str, Any]) -> Self:
        """Models write null for what they mean to leave out, a number in quotes, and one item for a list."""
        shapes = cls.definition()["inputSchema"]["properties"]
        if unknown := sorted(set(arguments) - set(shapes)):
            raise Invalid(f"There is no argument `{unknown[0][:64]}`. It takes: {', '.join(shapes) or 'none'}.")
        given = {
            name: [value] if isinstance(value, str) and shapes[name].get("type") == "array" else value
            for name, value in arguments.items()
            if value is not None and not (value == "" and shapes[name].get("type") == "array")
        }
        return converted(given, cls)


class Tool(Signature, frozen=True):
    @abstractmethod
    async def run(self, space: Space) -> object:
        """Text is passed on as it is, and anything else as JSON."""


def as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def converted(fields: object, kind: type[R]) -> R:
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`")[:500] + "."
        raise (TooLarge if isinstance(error.__cause__, TooLarge) else Invalid)(message) from None


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Without unions with null, and with a type beside each enum: some providers refuse a schema otherwise."""
    if len(options := [option for option in schema.get("anyOf", []) if option != {"type": "null"}]) == 1:
        schema = {key: value for key, value in schema.items() if key != "anyOf"} | options[0]
    plain = {key: value for key, value in schema.items() if key not in _UNSAID and value not in (None, [], (), "")}
    if "enum" in plain:
        plain["type"] = "string" if isinstance(plain["enum"][0], str) else "integer"
    if "items" in plain:
        plain["items"] = _plain(plain["items"])
    if "properties" in plain:
        plain["properties"] = {name: _plain(shape) for name, shape in plain["properties"].items()}
    return plain
