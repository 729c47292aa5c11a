"""A transcript of Cursor's agent. Its lines have no ids, and only a prompt may say when it was sent."""

import re
from collections.abc import Iterator
from itertools import pairwise

from orbitwell_importing.files import File
from orbitwell_importing.formats import folders
from orbitwell_importing.formats.conversations import NOT_SPEECH, Conversation, role_of
from orbitwell_importing.items import Item, LeftOut
from orbitwell_importing.objects import Object, as_object
from orbitwell_importing.reading import Reading
from orbitwell_importing.times import Times
from orbitwell_speech.transcript import text_of

_SENT = re.compile(r"<timestamp>([^<>]{1,80})</timestamp>")
# What is left of a reply's reasoning.
_REDACTED = re.compile(r"(?m)^\[REDACTED\]$|\[REDACTED\]\Z")


def is_line(found: Object) -> bool:
    return "role" in found and "type" not in found and "content" in as_object(found.get("message"))


class Session:
    def __init__(self, file: File, reading: Reading) -> None:
        parts = (file.path.absolute() if file.path else file.pure).parts
        home = next((name for name, inner in pairwise(parts) if inner == "agent-transcripts"), None)
        project = folders.of_workspace(home) if home else None
        self._conversation = Conversation(
            "cursor", file.pure.stem, Times(reading), began=[file.modified], project=project, branches=False
        )

    def read(self, place: str, found: Object) -> Iterator[Item]:
        role = role_of(found.get("role")) if "message" in found else None
        written = text_of(as_object(found.get("message")).get("content")).strip()
        if role == "user":
            # Rules, pictures and open files may stand on either side of the prompt.
            before, opened, rest = written.partition("<user_query>")
            words, closed, _ = rest.rpartition("</user_query>")
            at = re.sub(r"[()]", "", sent[1]) if (sent := _SENT.search(before)) else None
            yield from self._conversation.said(place, role, words if opened and closed else written, at=at)
        elif role == "assistant" and (reply := _REDACTED.sub("", written).strip()):
            yield from self._conversation.said(place, role, reply)
        else:
            yield LeftOut(NOT_SPEECH)
