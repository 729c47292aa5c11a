"""One call to the background model, in either protocol: the request, and what its reply says."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import httpx
import msgspec
from msgspec import Struct

from orbitwell_common.models import remedies
from orbitwell_common.models.refusals import ALWAYS, Json, Remedy
from orbitwell_common.settings import Settings


class ModelAccess(Struct, frozen=True):
    """Where a language model is, and how it is spoken to."""

    url: str
    model: str
    key: str | None = None
    protocol: Literal["openai", "anthropic"] = "openai"

    @classmethod
    def of(cls, settings: Settings) -> "ModelAccess | None":
        if settings.llm_url is None:
            return None
        return cls(settings.llm_url, settings.llm_model, settings.llm_key, settings.llm_protocol)

    def __repr__(self) -> str:
        """Without the key."""
        return f"ModelAccess({self.model!r}, {self.protocol})"


class Question(NamedTuple):
    system: str
    user: str
    schema: Json
    temperature: float


class Request(NamedTuple):
    url: str
    headers: dict[str, str]
    body: Json
    remedies: Sequence[Remedy]


Stop = Literal["done", "cut", "declined"]


class Completion(NamedTuple):
    text: str
    stop: Stop
    prompt_tokens: int
    completion_tokens: int


_STOPS: dict[object, Stop] = {
    "length": "cut",
    "max_tokens": "cut",
    "content_filter": "declined",
    "refusal": "declined",
}


def _plainest(body: Json) -> bool:
    removed = [remedies.remove(field, body) for field in ("temperature", "response_format")]
    return ("system" not in body and remedies.rename(*remedies.LIMITS, body)) or any(removed)


# For a refusal that names nothing.
_PLAINEST = Remedy("options: left out", ALWAYS, _plainest, remedies.OVER_CONTEXT)


def request(access: ModelAccess, question: Question, max_tokens: int) -> Request:
    base, user = access.url.rstrip("/"), {"role": "user", "content": question.user}
    body: Json = {"model": access.model, "max_tokens": max_tokens, "temperature": question.temperature}
    if access.protocol == "anthropic":
        headers = {"x-api-key": access.key or "", "anthropic-version": "2023-06-01"}
        body |= {"system": question.system, "messages": [user]}
        return Request(f"{base}/messages", headers, body, (*remedies.SAMPLING, remedies.LOWER_LIMIT, _PLAINEST))
    headers = {"Authorization": f"Bearer {access.key}"} if access.key else {}
    body["messages"] = [{"role": "system", "content": question.system}, user]
    body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": question.schema}}
    return Request(f"{base}/chat/completions", headers, body, (*remedies.COMPLETIONS, _PLAINEST))


class _Error(Struct):
    code: int


class _Failed(Struct):
    error: _Error


def status_of(response: httpx.Response) -> int:
    """OpenRouter answers 200 as soon as a model starts, and puts the status of a later failure in the body."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if response.is_success:
            return msgspec.json.decode(response.content, type=_Failed).error.code
    return response.status_code


def read(access: ModelAccess, reply: Any) -> Completion:
    """A reply of another shape raises LookupError, TypeError, ValueError or AttributeError."""

    def count(name: str) -> int:
        return max(0, int((reply.get("usage") or {}).get(name) or 0))

    if access.protocol == "anthropic":
        stop = _STOPS.get(reply.get("stop_reason"), "done")
        return Completion(_text(reply["content"]), stop, count("input_tokens"), count("output_tokens"))
    choice, prompt = reply["choices"][0], count("prompt_tokens")
    stop = "declined" if choice["message"].get("refusal") else _STOPS.get(choice.get("finish_reason"), "done")
    # Gemini counts its thinking only in the total.
    written = max(count("completion_tokens"), count("total_tokens") - prompt)
    return Completion(_text(choice["message"].get("content") or ""), stop, prompt, written)


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part["text"] for part in content if part["type"] == "text")
