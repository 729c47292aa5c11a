"""What the readers of chats share: turns in order, and the branch of a tree that was kept."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from orbitwell_common.domain.errors import Invalid, Malformed
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.messages.writes import START
from orbitwell_importing.building import title_metadata, turn_items
from orbitwell_importing.items import Item, LeftOut, TurnItem
from orbitwell_importing.reading import or_skip
from orbitwell_importing.times import Times
from orbitwell_importing.values import plain, text_or_empty
from orbitwell_speech import answered, spoken
from orbitwell_speech.refs import marked

ABANDONED = "messages that were edited or regenerated"
ATTACHMENTS = "attachments"
HIDDEN = "system and hidden messages"
NOT_SPEECH = "lines of a transcript that are not speech, such as tool calls"
NOT_TYPED = "messages that a client or another agent wrote"
REWOUND = "messages that a rewind took back"
# The turn before may have been erased, and then an earlier one shows the branch.
_FOLLOWED = 4
_ROLES = ("user", "assistant", "system", "developer", "tool", "toolresult", "function", "bashexecution", "custom")
_SPEAKER_CHARACTERS = 256


def role_of(stated: object) -> str:
    """One that is not known may be a person's, so it is no more left out as a tool's than stored as the user's."""
    if (role := plain(text_or_empty(stated))) not in _ROLES:
        raise Malformed("It does not say who spoke.")
    return role


class Conversation:
    """A turn without a time has that of the one before it, or else the first of `began`.

    With `branches`, a later import may take another branch. With `unnamed`, its id is only what its file is called.
    """

    def __init__(
        self,
        source: str,
        id: object,
        times: Times,
        *,
        title: object = None,
        began: Iterable[object] = (),
        project: str | None = None,
        branches: bool = True,
        unnamed: bool = False,
    ) -> None:
        self._source, self._id, self._times = source, f"{source}:{id}", times
        self._metadata, self._began = title_metadata(title), list(began)
        self._project, self._branches, self._unnamed = project, branches, unnamed
        self._at: str | None = None
        self._count = 0
        self._before: list[str | None] = [START]

    def _time(self, stated: object, place: str) -> str | None:
        try:
            return self._times.read(stated, place) if stated else None
        except Invalid:
            self._times.reading.notice("A time that cannot be read is replaced by that of the message before.", place)
            return None

    def go_past(self, ref: str | None) -> None:
        """Also for a message that is left out now and may be stored from before, or the next would be its rival."""
        self._before = [ref, *(each for each in self._before[: _FOLLOWED - 1] if each != START)]

    def said(
        self, place: str, role: str, written: str, *, ref: object = None, at: object = None, speaker: object = None
    ) -> Iterator[Item]:
        fallbacks = (self._time(each, place) for each in self._began)
        self._at = self._time(at, place) or self._at or next(filter(None, fallbacks), None)
        self._count += 1
        if not (text := spoken(written) if role == "user" else answered(written)):
            yield LeftOut(NOT_TYPED if written.strip() else "messages without text, such as pictures", place)
            return
        fields = {
            "role": role,
            "text": text,
            "at": self._at,
            "ref": str(ref) if ref else derived_id(self._count, role, marked(written)),
            "speaker": speaker.strip()[:_SPEAKER_CHARACTERS] or None if isinstance(speaker, str) else None,
            "metadata": self._metadata,
        } | ({"follows": self._before} if self._branches else {})
        for item in or_skip(place, turn_items, place, self._id, self._source, fields, self._project):
            if isinstance(item, TurnItem):
                self.go_past(item.turn.ref)
                yield replace(item, unnamed=self._unnamed)
            else:
                yield item


def branch(parents: Mapping[str, str | None], current: object, times: Mapping[str, float | str]) -> list[str]:
    """The ids from a root to `current`, or without that to the latest leaf. A root's parent is None.

    `parents` is in the order of writing. One whose parent is not there follows the one before it, so that none is lost.
    """
    ids = list(parents)
    linked = any(parent in parents for parent in parents.values())
    above = {
        id: parent if linked and (parent is None or parent in parents) else before
        for before, (id, parent) in zip([None, *ids], parents.items(), strict=False)
    }
    inner = set(above.values())
    leaves = [id for id in reversed(ids) if id not in inner] or ids
    at = str(current) if linked and str(current) in parents else max(leaves, key=times.__getitem__, default=None)
    path: dict[str, None] = {}
    while at is not None and at not in path:
        path[at], at = None, above[at]
    return list(reversed(path))


def rewound(parents: Mapping[str, str], prompts: Collection[str]) -> set[str]:
    """The ids of the lines of a transcript that a rewind took back. `parents` is in the order of the file.

    Links also fork at tool calls and break at compactions, so only this is certain: a second prompt was typed where
    another had been, and the first one's branch did not go on after that.
    """
    children: defaultdict[str, list[str]] = defaultdict(list)
    for id, parent in parents.items():
        children[parent].append(id)
    lines = {id: number for number, id in enumerate(parents)}
    latest = dict(lines)
    for id in reversed(lines):
        latest[id] = max([lines[id], *(latest[child] for child in children[id])])
    rivals = filter(None, ([id for id in siblings if id in prompts] for siblings in children.values()))
    taken_back = [id for *earlier, last in rivals for id in earlier if latest[id] < lines[last]]
    found: set[str] = set()
    while taken_back:
        if (id := taken_back.pop()) not in found:
            found.add(id)
            taken_back += children[id]
    return found
