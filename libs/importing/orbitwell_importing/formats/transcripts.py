"""A Claude Code or Codex transcript. Its turns are named as the hooks name them, so what they recorded is no news."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from orbitwell_client.hooks import notes, transcript
from orbitwell_common.errors import Invalid
from orbitwell_importing.building import turn_items
from orbitwell_importing.files import File
from orbitwell_importing.items import Item, LeftOut
from orbitwell_importing.objects import Object
from orbitwell_importing.times import Times

_CODEX = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# A session in which nothing was said has only these.
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_WORKINGS = frozenset(("tool-results", "subagents", "workflows"))
# The folder outlasts a transcript that has been cleared away.
_SESSION = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_line(found: Object) -> bool:
    kind = found.get("type")
    spoken = kind in ("user", "assistant") and isinstance(found.get("message"), dict)
    chained = not found.keys().isdisjoint(("parentUuid", "leafUuid"))
    return spoken or chained or kind in _BOOKKEEPING or (kind in _CODEX and "payload" in found)


def without_workings(files: Sequence[File]) -> list[File]:
    """Claude Code keeps long outputs of tools, and its subagents' records, in a folder named as the transcript is."""
    sessions = {file.name.removesuffix(".jsonl") for file in files if file.suffix == ".jsonl"}

    def is_working(file: File) -> bool:
        return any(
            folder.name in _WORKINGS and (str(folder.parent) in sessions or _SESSION.fullmatch(folder.parent.name))
            for folder in file.pure.parents
        )

    return [file for file in files if not is_working(file)]


class Session:
    def __init__(self, file: File, times: Times) -> None:
        self._times = times
        self._client, self._id = "claude-code", file.pure.stem
        self._named = self._subagent = False
        self._prompt = ""
        self._prompts: Counter[str] = Counter()
        self._at: str | None = None
        self._last: tuple[str, str] | None = None

    def read(self, place: str, found: Object) -> Iterator[Item]:
        match found:
            case {"type": "session_meta", "payload": {"id": str(id)} as meta} if not self._named:
                # A fork goes on to repeat the lines of its parent, this one among them.
                self._client, self._id, self._named = "codex", id, True
                self._subagent = isinstance(source := meta.get("source"), dict) and "subagent" in source
            case {"sessionId": str(id)}:
                self._id = id
            case {"payload": _}:
                self._client = "codex"
        if self._subagent:
            yield LeftOut("lines of a subagent's transcript")
        elif (message := transcript.speech(found)) is None:
            yield LeftOut("lines of a transcript that are not speech, such as tool calls")
        elif self._last != (message.role, message.text):  # Codex writes some in two shapes
            self._last = message.role, message.text
            with suppress(Invalid):
                self._at = self._times.read(message.at, place) if message.at else self._at
            mark = notes.mark(message.text)
            if message.role == "user":
                self._prompt = (message.ref or f"{message.at or ''}:{mark}")[:200]
                self._prompts[self._prompt] += not (message.ref or message.at)
                # With neither an id nor a time, only its count tells a second "yes" from the first.
                self._prompt += f":{count}" if (count := self._prompts[self._prompt]) > 1 else ""
            ref = self._prompt if message.role == "user" else f"{self._prompt}:reply:{mark}"
            fields = {"role": message.role, "text": message.text, "at": self._at, "ref": ref}
            yield from turn_items(place, f"{self._client}:{self._id}", self._client, fields)
