"""Learning what a provider refuses from its errors, for chats, the background model, embedders and rerankers alike.

A caller lists the remedies for the fields that it has itself added or translated. When a refusal names one of those,
the request is changed and sent again. Each remedy is tried once, and those that led to an answer are remembered.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import msgspec
import structlog
from cachetools import TTLCache

logger = structlog.get_logger()

Json = dict[str, Any]

_STATUSES = (400, 422)
# Providers change, so a lesson is put to the test again after a day. That costs one refused request.
_MODELS, _REMEMBERED_SECONDS = 1000, 86_400
# An error may echo the whole request, which names every field. Only these parts of it say what was wrong.
_COMPLAINING = ("error", "errors", "detail", "message", "msg", "param", "loc", "metadata", "raw")
_ECHO = re.compile(r"""['"]input(?:_value)?['"]: .*|input_value=.*""", re.DOTALL)
_CHARACTERS = 4000
# Gemini sends no header, and gives the delay in the body.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')
_LONGEST_WAIT = timedelta(days=1)


@dataclass(frozen=True)
class Remedy:
    name: str
    """For the debug record, with `{}` for a figure."""
    cue: str
    """A pattern for the refusals that call for it. Its groups are figures, such as a limit."""
    edit: Callable[..., bool]
    """Changes a body in place, given it and the figures, and says whether there was anything to change."""
    once_if: str | None = None
    """A pattern for refusals that are about one request, and so teach nothing about the model."""


ALWAYS = ""
"""As a pattern, it matches every refusal."""

Lessons = dict[str, tuple[int, ...]]
"""The remedies that one model needs, by name and in the order in which they were learnt, with their figures."""


class Refusals:
    """What this process has learnt. A key names a provider and a model."""

    def __init__(self) -> None:
        self._learnt: TTLCache[Hashable, Lessons] = TTLCache(_MODELS, _REMEMBERED_SECONDS)

    def of(self, key: Hashable) -> Lessons:
        lessons: Lessons = self._learnt.setdefault(key, {})
        return lessons


class Fitting:
    """One request, on its way to a form that the provider takes. `body` is changed in place."""

    def __init__(self, body: Json, remedies: Sequence[Remedy], known: Lessons) -> None:
        self.body = body
        self.changes: list[str] = []
        self._untried = list(remedies)
        self._known = known
        self._lessons: Lessons = {}
        by_name = {remedy.name: remedy for remedy in remedies}
        for name, figures in list(known.items()):
            if name in by_name and by_name[name].edit(body, *figures):
                self.changes.append(f"{name.format(*figures)} (remembered)")

    def mend(self, status: int, raw: bytes) -> bool:
        """Whether the body has been changed to meet this error, and is worth sending again."""
        if status not in _STATUSES:
            return False
        said = complaint(raw)
        for remedy in self._untried:
            if not (found := re.search(remedy.cue, said, re.IGNORECASE)):
                continue
            figures = tuple(int(figure) for figure in found.groups() if figure)
            if remedy.edit(self.body, *figures):
                self._untried.remove(remedy)
                self.changes.append(remedy.name.format(*figures))
                if remedy.once_if is None or not re.search(remedy.once_if, said, re.IGNORECASE):
                    self._lessons[remedy.name] = figures
                return True
        return False

    def accepted(self) -> None:
        """Only now is it known that the remedies helped."""
        if self._lessons:
            self._known.update(self._lessons)
            logger.info("a provider took a request once it was adapted", changes=self.changes)

    async def post(self, http: httpx.AsyncClient, url: str, headers: dict[str, str] | None = None) -> httpx.Response:
        """The first response that calls for no remedy."""
        while True:
            response = await http.post(url, json=self.body, headers=headers)
            if response.is_success:
                self.accepted()
            if not self.mend(response.status_code, response.content):
                return response


def complaint(raw: bytes) -> str:
    """What an error says, on one line."""
    try:
        said = list(_sentences(msgspec.json.decode(raw)))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        said = [raw.decode(errors="replace")]
    return " ".join(" ".join(_ECHO.sub("", each[:_CHARACTERS]) for each in said)[:_CHARACTERS].split())


def _sentences(error: object) -> Iterator[str]:
    if isinstance(error, str):
        yield error
    elif isinstance(error, dict):
        yield from _sentences([error.get(name) for name in _COMPLAINING])
    elif isinstance(error, list):
        for each in error:
            yield from _sentences(each)


def retry_after(response: httpx.Response, now: datetime) -> datetime | None:
    """When a provider that is busy, or over its rate limit, asks to be called again."""
    in_body = _RETRY_DELAY.search(response.text[:_CHARACTERS])
    asked = response.headers.get("retry-after") or (in_body[1] if in_body else "")
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"[\d.]+", asked):
            wait = timedelta(seconds=float(asked))
        else:
            date = parsedate_to_datetime(asked)
            wait = date.replace(tzinfo=date.tzinfo or UTC) - now
        return now + min(max(wait, timedelta(seconds=1)), _LONGEST_WAIT)
    return None
