"""A Claude Code or Codex transcript. Its turns are named as the hooks name them, so what they recorded is no news."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from orbitwell_common.domain.errors import Invalid
from orbitwell_importing.building import title_metadata, turn_items
from orbitwell_importing.fields import Fields
from orbitwell_importing.files import File
from orbitwell_importing.formats.conversations import NOT_SPEECH, REWOUND, rewound
from orbitwell_importing.formats.folders import Folders, first_cwd, project_in
from orbitwell_importing.items import Item, LeftOut
from orbitwell_importing.objects import Object, glance
from orbitwell_importing.reading import Reading
from orbitwell_importing.times import Times
from orbitwell_speech import transcript
from orbitwell_speech.refs import Refs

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


def notes_projects(sessions: Sequence[File], notes: Sequence[File], reading: Reading) -> dict[str, str]:
    """By a note's name. Claude Code keeps its notes on a project in `memory/`, beside that project's transcripts."""
    homes = {note.name: folder.parent for note in notes for folder in note.pure.parents if folder.name == "memory"}
    wanted, found = set(homes.values()), {}
    for file in sessions:
        if file.pure.parent in wanted and (cwd := first_cwd(file, reading)) and (project := project_in(cwd)):
            found[file.pure.parent] = project
            wanted.remove(file.pure.parent)
    return {name: found[home] for name, home in homes.items() if home in found}


class _Outline:
    """What has to be known of the whole file before its first turn."""

    def __init__(self, file: File, reading: Reading) -> None:
        parents, prompts, titles = dict[str, str](), set[str](), dict[str, str]()
        self.has_prompt_events = False
        for line in glance(file, reading):
            match line:
                case {"uuid": str(id), "parentUuid": str(parent)} if id not in parents:
                    parents[id] = parent
                    if line.get("type") == "user" and transcript.speech(line):
                        prompts.add(id)
                case {"type": "custom-title", "customTitle": str(title)} | {"type": "ai-title", "aiTitle": str(title)}:
                    titles[line["type"]] = title
                case {"type": "event_msg"} if not self.has_prompt_events and (message := transcript.message_in(line)):
                    self.has_prompt_events = message.role == "user"
        self.rewound = rewound(parents, prompts)
        self.metadata = title_metadata(titles.get("custom-title") or titles.get("ai-title"))


class Session:
    def __init__(self, file: File, reading: Reading) -> None:
        self._times = Times(reading)
        self._client, self._id = "claude-code", file.pure.stem
        self._named = self._subagent = False
        self._refs = Refs()
        self._folders = Folders()
        self._outline = _Outline(file, reading)
        self._at: str | None = None

    @property
    def conversation(self) -> str:
        return f"{self._client}:{self._id}"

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
        self._folders.read(found)
        message = transcript.message_in(found, prompt_items=not self._outline.has_prompt_events)
        ref = message and self._refs.of(message)
        if self._subagent:
            yield LeftOut("lines of a subagent's transcript")
        elif message is None or not message.text:
            yield LeftOut(NOT_SPEECH)
        elif message.ref in self._outline.rewound:
            yield LeftOut(REWOUND, place)
        elif ref:
            with suppress(Invalid):
                self._at = self._times.read(message.at, place) if message.at else self._at
            fields: Fields = {"role": message.role, "text": message.text, "at": self._at, "ref": ref}
            fields["metadata"] = self._outline.metadata
            yield from turn_items(place, self.conversation, self._client, fields, self._folders.project)
