"""A folder of Markdown or text notes, such as an Obsidian vault or an export of Orbitwell's own."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date

from msgspec.structs import replace

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Malformed
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.text.tags import normalised
from orbitwell_importing import frontmatter, values
from orbitwell_importing.building import link_item, memory_items
from orbitwell_importing.fields import KEYS, Fields, bare
from orbitwell_importing.files import File
from orbitwell_importing.formats import logseq, scaffolding
from orbitwell_importing.formats.wikilinks import Links, key_of, unlinked
from orbitwell_importing.items import Item, LeftOut, LinkItem, MemoryItem
from orbitwell_importing.markdown import ID, Note, note_of
from orbitwell_importing.reading import Reading, or_skip
from orbitwell_importing.streams import whole_text

SUFFIXES = (".md", ".markdown", ".txt", ".text")
_HASHTAG = re.compile(r"(?<!\S)#(?:([^\W\d][\w/-]{0,100})|\[\[([^\[\]\n]{1,100})\]\])")
_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[-_.年]?(\d\d)[-_.月]?(\d\d)|[-_.年](\d\d?)[-_.月](\d\d?))(?![0-9a-f])")
_ID_CHARACTERS, _TITLE_CHARACTERS = 128, 512
_KNOWN = frozenset(name for names in KEYS.values() for name in names) | {"description", "aliases", "type"}
# Editors give these to a note in which nothing has been written.
_AUTOMATIC = frozenset(name for field in ("title", "at", "created", "updated") for name in KEYS[field]) | {
    *("id", "uid", "permalink", "cssclass", "cssclasses", "publish", "public", "filters", "icon", "datemodified")
}
_Entries = dict[str, frontmatter.Value]


def read(files: Sequence[File], reading: Reading, projects: Mapping[str, str]) -> Iterator[Item]:
    """`projects` has those that some of the files have by their place."""
    stated: list[LinkItem] = []
    links = Links([file for file in files if not logseq.is_backup(file)])
    for file in files:
        for item in or_skip(file.name, _read_file, file, reading, links, stated):
            if isinstance(item, MemoryItem) and item.request.project is None and file.name in projects:
                yield replace(item, request=replace(item.request, project=projects[file.name]), by_folder=True)
            else:
                yield item
    yield from (*stated, *links.items())


def _read_file(file: File, reading: Reading, links: Links, stated: list[LinkItem]) -> Iterator[Item]:
    if logseq.is_backup(file):
        yield LeftOut("Logseq's backups of pages", file.name)
        return
    text = whole_text(file, reading)
    if ID not in text and scaffolding.is_template(file.name, text):
        yield LeftOut("templates", file.name)
        return
    head, body = frontmatter.split(text)
    entries = frontmatter.read(head)
    note = note_of(entries, body, file.name, reading) if bare(ID) in map(bare, entries) else None
    if not (note and note.id):
        yield from _written_by_a_person(file, entries, body, reading, links)
    elif note.fields["text"]:
        yield from exported(note, file, stated)
    else:
        yield LeftOut("empty notes", file.name)


def _written_by_a_person(file: File, entries: _Entries, body: str, reading: Reading, links: Links) -> Iterator[Item]:
    more, rest = _second_block(body) if entries else ({}, body)
    properties, rest = logseq.split(rest)
    if (listless := scaffolding.without_index(file, rest)) != rest:
        yield LeftOut("lists of other notes in MEMORY.md", file.name)
        if not listless:
            return
    entries = entries | more | properties
    note = note_of(entries, listless, file.name, reading)
    if note.record.word("excalidraw-plugin"):
        yield LeftOut("Excalidraw drawings", file.name)
        return
    name = unicodedata.normalize("NFC", file.pure.name)
    title = note.fields.get("title") or unicodedata.normalize("NFC", logseq.page_name(file))[:_TITLE_CHARACTERS]
    if not (text := _text(note, entries, title, journal=bool(day_in(file.pure.stem)))):
        yield LeftOut("empty notes", file.name)
        return
    prose = scaffolding.CODE.sub(" ", note.fields["text"])
    hashtags = (plain or linked for plain, linked in _HASHTAG.findall(prose))
    tags = list(normalised((*note.fields.get("tags", ()), *hashtags)))[: limits.TAGS]
    # The ref is the name alone, so that a note is the same whichever folder or zip it comes in.
    usual = {"title": title, "ref": note.record.word("id") or name, "source": "file"}
    version = {"place": file.path and derived_id(bytes(file.path.resolve())), "saved": file.modified}
    fields = usual | dated(note.fields, file) | {"text": text, "tags": tags, "version": version}
    yield from (replace(item, body=body) for item in memory_items(file.name, fields, (key_of(file),)))
    aliases = (alias for key in ("aliases", "alias") for alias in _texts(note.record.peek(key)))
    in_properties = (each for value in entries.values() for each in _texts(value.plain))
    links.add(file, [title, logseq.page_name(file), *aliases], "\n".join([*in_properties, prose]))


def _second_block(body: str) -> tuple[_Entries, str]:
    """Some programs put frontmatter of their own above a note's. A block without any known key is the note's text."""
    with suppress(Malformed):
        head, rest = frontmatter.split(body)
        if not _KNOWN.isdisjoint(map(bare, entries := frontmatter.read(head))):
            return entries, rest
    return {}, body


def _text(note: Note, entries: _Entries, title: str, *, journal: bool) -> str:
    """Its description and its body. Without a body, it is its title and its properties, if a person gave it any."""
    # An outliner leaves a bullet in an empty page.
    if (body := note.fields["text"]).strip("-* \t\n"):
        description = note.record.word("description")
        return str(body) if description in body else f"{description}\n\n{body}"
    said = {name: ", ".join(_texts(value.plain)) for name, value in entries.items() if bare(name) not in _AUTOMATIC}
    # A journal has its tags from its template.
    stated = [
        f"{name}: {unlinked(words)}"
        for name, words in said.items()
        if words and not (journal and bare(name) in KEYS["tags"])
    ]
    # On a line of its own, a title would be read as a sentence, and a name as the user's.
    return f"{title} ({'; '.join(stated)})" if stated else ""


def _texts(value: object) -> list[str]:
    """Those in a property's value. YAML reads a wikilink without quotation marks as a list in a list."""
    match value:
        case [[str(target)]]:
            return [f"[[{target}]]"]
        case list():
            return [text for each in value for text in _texts(each)]
        case dict():
            return [f"{name} {text}" for name, each in value.items() for text in _texts(each)]
    return [text] if (text := values.text_or_empty(value)) else []


def dated(fields: Fields, file: File) -> Fields:
    """Without a date of its own, a note is of the day in its name, or else of when it was last saved."""
    return {"at": day_in(file.pure.stem) or file.modified} | fields


def day_in(name: str) -> str | None:
    with suppress(ValueError):
        return date(*map(int, filter(None, day.groups()))).isoformat() if (day := _DAY.search(name)) else None
    return None


def exported(note: Note, file: File, links: list[LinkItem]) -> Iterator[Item]:
    """A file of Orbitwell's own says all that there is to say, so nothing is inferred."""
    stated = note.relations if isinstance(note.relations, list) else []
    own = [link_item(file.name, note.id, each.get("target"), each) for each in stated if isinstance(each, dict)]
    evidence = tuple(link.target for link in own if link.type == "evidenced_by")
    yield from memory_items(
        file.name, note.fields | {"updated": None, "origin": note.id[:_ID_CHARACTERS]}, (note.id,), evidence
    )
    links += own
