"""A session of OpenClaw: a header, and then a tree of entries of which some are messages."""

import re
from collections.abc import Iterator

from orbitwell_importing.files import File
from orbitwell_importing.formats.conversations import NOT_SPEECH, NOT_TYPED, REWOUND, Conversation, rewound, role_of
from orbitwell_importing.items import Item, LeftOut
from orbitwell_importing.objects import Object, as_object, glance
from orbitwell_importing.reading import Reading
from orbitwell_importing.times import Times
from orbitwell_speech.transcript import text_of

ARCHIVED = re.compile(r"\.jsonl\.reset\.[^/]*\Z")
"""The name of a session that /new or /reset has ended."""
_DIRECTIVES = re.compile(r"\[\[ ?(?:reply_to_current|reply_to ?:[^\]\n]{0,80}|audio_as_voice) ?\]\]|</?final>")
_SILENCES = ("", "NO_REPLY", "HEARTBEAT_OK", "ANNOUNCE_SKIP", "REPLY_SKIP")
_SCHEDULED = ("[cron:", "[Subagent Context]")
_GROUP = re.compile(r'\(untrusted metadata\):\s*```json[^`]{0,4000}"is_group_chat": ?true')
_SENDER = re.compile(r'Sender \(untrusted metadata\):\s*```json[^`]{0,2000}?"(?:name|label)": ?"([^"\\\n]+)"')
_SEVERAL = "This is a group chat. Each person's words are stored as the user's, under that person's name."


def is_line(found: Object) -> bool:
    kind = found.get("type")
    is_header = kind == "session" and {"id", "timestamp"} <= found.keys()
    return is_header or (kind == "message" and "role" in as_object(found.get("message")))


class Session:
    def __init__(self, file: File, reading: Reading) -> None:
        self._reading, self._last = reading, ""
        header: Object = {}
        parents, prompts = dict[str, str](), set[str]()
        for line in glance(file, reading):
            match line:
                case {"type": "session"}:
                    header = header or line
                case {"id": str(id), "parentId": str(parent)} if id not in parents:
                    parents[id] = parent
                    if as_object(line.get("message")).get("role") == "user":
                        prompts.add(id)
        gone = rewound(parents, prompts)
        # It also steps back over a prompt that got no reply, which nobody has taken back.
        self._rewound = (gone & set(parents.values())) | {id for id in gone if parents[id] in gone}
        name, began = header.get("id") or file.pure.name.partition(".")[0], [header.get("timestamp"), file.modified]
        self._conversation = Conversation("openclaw", name, Times(reading), began=began, branches=False)

    def read(self, place: str, found: Object) -> Iterator[Item]:
        message = as_object(found.get("message"))
        if not message:
            yield LeftOut(NOT_SPEECH)
            return
        role, written = role_of(message.get("role")), text_of(message.get("content")).strip()
        words = _DIRECTIVES.sub("", written).strip() if role == "assistant" else written
        origin = as_object(message.get("provenance")).get("kind")
        # A reply that is sent on to a channel is written down a second time.
        if role not in ("user", "assistant") or (role == "assistant" and words in (*_SILENCES, self._last)):
            yield LeftOut(NOT_SPEECH)
        elif str(found.get("id")) in self._rewound:
            yield LeftOut(REWOUND, place)
        elif role == "user" and (origin not in (None, "external_user") or words.startswith(_SCHEDULED)):
            yield LeftOut(NOT_TYPED, place)
        else:
            self._last = words if role == "assistant" else ""
            if sender := _SENDER.search(words) if role == "user" and _GROUP.search(words) else None:
                self._reading.notice(_SEVERAL, place)
            at = found.get("timestamp") or message.get("timestamp")
            yield from self._conversation.said(
                place, role, words, ref=found.get("id"), at=at, speaker=sender[1] if sender else None
            )
