"""A memory as a Markdown file, and back. Import, export and the live vault share this form."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory
from orbitwell_common.text.moments import clip
from orbitwell_importing import frontmatter
from orbitwell_importing.fields import FLAGS, KEYS, Fields, Record, bare, memory_fields
from orbitwell_importing.labels import as_project, own_property, take_project
from orbitwell_importing.reading import Reading
from orbitwell_importing.times import Times

ID, VERSION, RELATIONS = "orbitwell_id", "orbitwell_version", "orbitwell_relations"
PROJECT = "orbitwell_project"
"""Where a note has this key, it names the memory's project, and `project` is a property of the person's own."""
_OWN = frozenset(map(bare, (ID, VERSION, RELATIONS, PROJECT)))
_ID_LINE = re.compile(rb"""(?i)(?:^|[\r\n{,])[ \t"']*orbitwell[_ -]?id["' \t]*[:\x80-\xff]+[ \t"']*([\w-]+)""")
_NAME_BYTES = 120
_ALWAYS = ("at", "created", "importance")
_WHEN_SET = (
    *("title", "kind", "tags", "domain", "at", "created", "importance", "source", "ref"),
    *("valence", "arousal", "certainty", *FLAGS, "expires_at", "favourite", "progress", "claim", "context"),
)
_SHOWN = frozenset(map(bare, (*_WHEN_SET, "date", "comments"))) - {"at"}
DEFAULTS: Mapping[str, Any] = {
    field.name: field.default_factory() if callable(field.default_factory) else field.default
    for field in msgspec.structs.fields(Memory)
    if not field.required
}


@dataclass(frozen=True)
class Note:
    """`record` holds the keys that no field stands for. `id` and `version` are empty unless Orbitwell wrote it."""

    fields: Fields
    record: Record
    id: str
    version: str
    relations: object


def read_note(text: str, place: str, reading: Reading, *, own_project: bool = False) -> Note:
    """With `own_project`, its key `project` is a property like any other."""
    head, body = frontmatter.split(text)
    return note_of(frontmatter.read(head), body, place, reading, own_project=own_project)


def note_of(
    entries: Mapping[str, frontmatter.Value], body: str, place: str, reading: Reading, *, own_project: bool = False
) -> Note:
    record = Record({name: value.plain for name, value in entries.items()}, KEYS, place, reading, Times(reading))
    fields = memory_fields(record)
    if project := record.word(PROJECT) if record.names_of(PROJECT) or own_project else take_project(record):
        fields["project"] = project
    extra = {name: entries[name].as_yaml for name in record.rest if bare(name) not in _OWN}
    fields |= {"text": body.strip(), "extra": extra or None}
    return Note(fields, record, record.word(ID), record.word(VERSION), record.peek(RELATIONS))


def write_note(memory: Memory, zone: ZoneInfo, more: Mapping[str, object] = {}) -> str:
    """`more` are further keys of Orbitwell's own. A field that is at its default is left out."""
    shown = {
        "date" if field == "at" else field: spelled(value, zone)
        for field in _WHEN_SET
        if (value := getattr(memory, field)) != DEFAULTS.get(field) or field in _ALWAYS
    }
    unknown = dict(_unknown_keys(memory.extra, work=KINDS[memory.kind].work))
    if own_property(memory.extra) or as_project(memory.project) != memory.project:
        shown[PROJECT] = memory.project or ""
    elif memory.project:  # in place of a key that was left empty
        shown["project"] = memory.project
        unknown = {name: value for name, value in unknown.items() if bare(name) != "project"}
    entries = {ID: memory.id, **shown, **more} | unknown
    text = re.sub("\r\n?", "\n", memory.text).replace("\0", "\ufffd")
    return f"{frontmatter.write(entries.items())}{text.strip()}\n"


def id_in(raw: bytes) -> str:
    """The memory that a file names, in any encoding and even if its frontmatter is broken. Empty if it names none."""
    head = re.match(
        rb"[^\w-]*+-{3,}[ \t]*[\r\n](.*?)(?:[\r\n]-{3,}[ \t]*[\r\n]|\Z)", raw.replace(b"\0", b""), re.DOTALL
    )
    named = head and _ID_LINE.search(head[1])
    return named[1].decode() if named else ""


def stamped(text: str, id: str, version: str) -> str:
    """A person's own text, with these in its frontmatter in place of any that it had."""
    head, body = frontmatter.split(text)
    others = re.sub(rf"(?im)^\W*(?:{ID}|{VERSION})\W.*\n", "", head)
    return frontmatter.write([(ID, id), (VERSION, version)]).removesuffix("---\n") + f"{others}---\n{body}"


def spelled(value: object, zone: ZoneInfo) -> object:
    if isinstance(value, datetime):
        return frontmatter.value_of(value.astimezone(zone).isoformat(timespec="seconds"))
    if isinstance(value, msgspec.Struct):
        return {name: spelled(each, zone) for name, each in msgspec.structs.asdict(value).items() if each is not None}
    return value


def _unknown_keys(extra: Mapping[str, str], *, work: bool) -> Iterable[tuple[str, frontmatter.Value]]:
    """A key of a field is among them if its value did not fit. One that would be read as the field is left out."""
    for name, written in extra.items():
        value, reading = frontmatter.value_of(written), Reading()
        record = Record({name: value.plain}, KEYS, "", reading, Times(reading))
        try:
            # `name` beside `title` is a key like any other.
            posing = bare(name) in _OWN or (bare(name) in _SHOWN and memory_fields(record))
        except OrbitwellError:
            posing = True
        if not posing and not (name == "progress" and work):
            yield name, value


def file_name(memory: Memory) -> str:
    """Its title or first words, and its id. Only letters, digits and spaces are kept, so it is safe on any system."""
    start = unicodedata.normalize("NFC", memory.title or memory.text[:400].strip().partition("\n")[0][:50])
    words = clip(" ".join(re.findall(r"\w[\w-]*", start)), _NAME_BYTES).strip()
    return f"{words}_{re.sub(r'[^0-9A-Za-z-]', '', memory.id)}.md".lstrip("_")
