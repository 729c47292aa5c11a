"""A SillyTavern chat. A branch or a checkpoint is a file of its own, which repeats the chat up to there."""

import re
from collections import Counter
from collections.abc import Iterator

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.domain.ids import derived_id
from orbitwell_importing.files import File
from orbitwell_importing.formats.conversations import ABANDONED, ATTACHMENTS, Conversation
from orbitwell_importing.items import Item, LeftOut
from orbitwell_importing.objects import Object, as_list, as_object
from orbitwell_importing.reading import Reading
from orbitwell_importing.times import Times
from orbitwell_importing.values import is_yes, text_or_empty
from orbitwell_speech.refs import marked

_CLOCK = re.compile(r" ?@ ?(\d\d?)h ?(\d\d?)m ?(\d\d?)s(?: ?\d{1,3}ms)?")
_HIDDEN = "messages that SillyTavern hides from the model (unhide them there to import them)"


def is_line(found: Object) -> bool:
    return {"mes", "is_user"} <= found.keys() or {"user_name", "character_name"} <= found.keys()


class Chat:
    def __init__(self, file: File, reading: Reading) -> None:
        self._name, self._times = file.pure.stem, Times(reading)
        self._began: list[object] = [file.modified]
        self._conversation: Conversation | None = None
        self._alike: Counter[str] = Counter()

    def read(self, place: str, found: Object) -> Iterator[Item]:
        if "mes" not in found:
            # An older group chat has no such header.
            if found.keys().isdisjoint(("user_name", "chat_metadata")):
                raise Malformed("It is not a SillyTavern message: it has no `mes`.")
            self._began.insert(0, _time(found.get("create_date")))
            if as_object(found.get("chat_metadata")).get("note_prompt"):
                yield LeftOut("author's notes", place)
            return
        name, sent, extra = text_or_empty(found.get("name")), found.get("send_date"), as_object(found.get("extra"))
        if self._conversation is None:
            # Two characters may each have a chat of this name.
            id = f"{self._name[:200]}:{derived_id(name, str(sent))[:6]}"
            self._conversation = Conversation(
                "sillytavern", id, self._times, title=self._name, began=self._began, unnamed=True
            )
        role, written = "user" if is_yes(found.get("is_user")) else "assistant", text_or_empty(found["mes"])
        self._alike[mark := derived_id(str(sent), name, role, marked(written))] += 1
        ref = f"{mark}:{self._alike[mark]}"
        if is_yes(found.get("is_system")):
            self._conversation.go_past(ref)
            yield LeftOut("tool calls and their results") if extra.get("tool_invocations") else LeftOut(_HIDDEN, place)
            return
        yield from self._conversation.said(place, role, written, ref=ref, at=_time(sent), speaker=name)
        # `mes` is the swipe that was chosen, with any edit.
        yield from (LeftOut(ABANDONED, place) for _ in as_list(found.get("swipes"))[1:])
        if any(map(extra.get, ("file", "files", "image", "media"))):
            yield LeftOut(ATTACHMENTS, place)


def _time(stated: object) -> object:
    """Of the forms that its versions have written, only `2024-6-5 @14h 56m 50s 682ms` is its own."""
    if not isinstance(stated, str):
        return stated
    return _CLOCK.sub(lambda clock: " {:02}:{:02}:{:02}".format(*map(int, clock.groups())), stated)
