"""What the gateway needs of a chat protocol.

A body stays the JSON that the client sent and is edited in place, so that fields unknown here reach the provider.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import msgspec

from orbitwell_common.domain.errors import Malformed
from orbitwell_gateway.chat.protocols.sse import Event

T = TypeVar("T")
Json = dict[str, Any]
Added = list[tuple[Json, str]]
"""Fields that the gateway has put into a request, each with the object that holds it."""

OWN_SIGNATURE = "orbitwell1:"
"""Starts the signature of a thinking block that was translated from a provider which signs nothing."""

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    502: "upstream_error",
    529: "overloaded_error",
}


class Call(NamedTuple):
    id: str
    name: str
    arguments: object
    """JSON text, or the value itself."""


class Message(NamedTuple):
    """One item of a request's history. `plain` says that it holds nothing but text.

    `attached` is the text of its tool results and documents.
    """

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    plain: bool = True
    attached: str = ""


@dataclass(frozen=True)
class Reply:
    """`reasoning` is in the form that the protocol's `refill` takes."""

    id: str = ""
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: Json | None = None
    usage: Json | None = None


class Assembler(ABC):
    """Follows a streamed reply."""

    def __init__(self) -> None:
        self.finished = False
        """The provider has said why it stopped, or has ended the stream properly."""
        self.ended = False
        """The end marker has come."""
        self.error: Json | None = None

    @abstractmethod
    def feed(self, event: Event) -> None:
        """Raises msgspec.DecodeError for an event of the wrong shape."""

    @abstractmethod
    def reply(self) -> Reply: ...


class Protocol(ABC):
    name: ClassVar[str]
    provider: ClassVar[Literal["openai", "anthropic"]]
    """The kind of upstream that speaks it."""
    path: ClassVar[str]
    history_field: ClassVar[str] = "messages"
    text_part: ClassVar[str] = "text"

    @abstractmethod
    def read(self, body: Json) -> list[Message]:
        """One message for each of `items(body)`. Raises Malformed for a body that no provider could take."""

    @abstractmethod
    def reply(self, body: Json) -> Reply:
        """Raises msgspec.DecodeError for a body that is not a reply."""

    @abstractmethod
    def assembler(self) -> Assembler: ...

    @abstractmethod
    def error(self, kind: str, message: str) -> Json: ...

    @abstractmethod
    def error_event(self, kind: str, message: str) -> Event: ...

    def instructions(self, body: Json) -> str:
        """The system text that stands outside the history."""
        return ""

    def items(self, body: Json) -> list[Json]:
        items: list[Json] = body[self.history_field]
        return items

    def prefix(self, item: Json, text: str) -> None:
        """Put text before the user's words. Tool results stay first, as providers demand."""
        content = item["content"]
        if isinstance(content, str):
            item["content"] = text + content
        else:
            results = [index for index, part in enumerate(content) if part.get("type") == "tool_result"]
            content.insert(results[-1] + 1 if results else 0, {"type": self.text_part, "text": text})

    def add_system(self, body: Json, text: str) -> None:
        """Add to the instructions, directly after the client's own."""
        items = self.items(body)
        items.insert(int(items[0].get("role") in ("system", "developer")), {"role": "system", "content": text})

    def refill(self, item: Json, reasoning: Json | None) -> bool:
        """Give an assistant message its reasoning unless it has it, and say so. None is reasoning that is lost."""
        return False

    def lacks(self, item: Json, fields: Iterable[str]) -> bool:
        """Whether an assistant message has lost any of these parts of its reasoning."""
        return False

    def is_signed(self, item: Json) -> bool:
        return False

    def unsign(self, item: Json) -> bool:
        """Remove reasoning that is signed for one exact history, and say whether there was any."""
        return False


def shaped(value: object, kind: type[T], place: str = "") -> T:
    """The fields that the gateway reads, or an error that names the one that is wrong."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        message = str(error)[:300]
        if place and "`$" not in message:
            message += " - at `$`"
        raise Malformed(message.replace("`$", f"`{place}").replace("`.", "`") + ".") from None


def require_history(items: object, field: str) -> None:
    if not items:
        raise Malformed(f"`{field}` is empty. Send at least one message.")


def joined(texts: Iterable[str | None]) -> str:
    return "\n".join(text for text in texts if text)


def text_within(content: object) -> str:
    """Of a tool's result, which is a text or a list of parts."""
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return joined(text for text in texts if isinstance(text, str))


def error_type(status: int) -> str:
    return _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")


def error_message(error: object) -> str:
    """The sentence in a provider's error, in whichever of the usual wrappings."""
    while not isinstance(error, str):
        if isinstance(error, list) and error:
            error = error[0]
        elif isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
            error = inner
        else:
            return msgspec.json.encode(error).decode()
    return error
