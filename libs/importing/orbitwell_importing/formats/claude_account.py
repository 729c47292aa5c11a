"""What a Claude export holds besides conversations: what Claude remembers, projects, and the list of its parts."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from orbitwell_common.messages.writes import NoteVersion
from orbitwell_importing.building import memory_items
from orbitwell_importing.files import EXPORT_PART, File
from orbitwell_importing.formats import notes
from orbitwell_importing.items import Item, LeftOut, MemoryItem, Skip
from orbitwell_importing.objects import Object, as_list, as_object
from orbitwell_importing.reading import Reading
from orbitwell_importing.times import Times
from orbitwell_importing.values import text_or_empty

_MEMORIES = ("conversations_memory", "project_memories", "memory_files")
_HEADING = re.compile(r"(?m)^ *(?:#{1,6} +([^\n]{1,120})|\*{1,2}([^*\n]{1,120})\*{1,2}) *$")


def is_part(found: Object) -> bool:
    return _is_manifest(found) or _is_project(found) or not found.keys().isdisjoint(_MEMORIES)


def _is_manifest(found: Object) -> bool:
    return any("export_url" in as_object(each) for each in as_list(found.get("data_files")))


def _is_project(found: Object) -> bool:
    return {"uuid", "name", "docs"} <= found.keys()


def read(place: str, found: Object, file: File, beside: Sequence[File], reading: Reading) -> Iterator[Item]:
    if _is_manifest(found):
        yield from _manifest(found, file, beside, reading)
    elif _is_project(found):
        yield LeftOut("Claude projects, with their instructions and documents", f"{place} ({found['name']!s:.80})")
    else:
        account = text_or_empty(found.get("account_uuid"))[:64]
        summaries = {"": found.get("conversations_memory")} | as_object(found.get("project_memories"))
        for project, summary in summaries.items():
            if isinstance(summary, str):
                yield from _sections(place, f"claude:{account}:{project[:64]}", summary, file)
            elif summary:
                yield Skip(place, "One of its memories is not a text.")
        yield from _files(place, as_list(found.get("memory_files")), f"claude:{account}", file, reading)


def _manifest(found: Object, file: File, beside: Sequence[File], reading: Reading) -> Iterator[Item]:
    names = (text_or_empty(as_object(each).get("filename")) for each in found["data_files"])
    wanted = [name for name in names if EXPORT_PART.fullmatch(name)] or ["conversations-000.zip"]
    here = {folder.removesuffix(".zip") for each in beside for folder in each.pure.parts[:-1]}
    if missing := [name for name in wanted if name.removesuffix(".zip") not in here]:
        parts = ", ".join(missing)
        yield Skip(file.name, f"It only lists the parts of an export. Follow its links to download and import {parts}.")
    else:
        reading.notice(f"It only lists the parts of an export, which are here: {', '.join(wanted)}.", file.name)


def _sections(place: str, name: str, summary: str, file: File) -> Iterator[Item]:
    """Claude rewrites its summary daily under the same headings, so a later export has new versions of these."""
    pieces = _HEADING.split(summary)
    headings = ["", *(marked or bold for marked, bold in zip(pieces[1::3], pieces[2::3], strict=True))]
    alike: Counter[str] = Counter()
    for heading, text in zip(headings, pieces[::3], strict=True):
        if text.strip():
            alike[heading] += 1
            ref = f"{name}:{heading}:{alike[heading]}"
            fields = {"text": text.strip(), "title": heading or None, "ref": ref, "source": "claude"}
            yield from memory_items(
                place, fields | {"at": file.modified, "version": {"place": name, "saved": file.modified}}
            )


def _files(place: str, listed: list[object], account: str, file: File, reading: Reading) -> Iterator[Item]:
    """They are notes like those that Claude Code keeps."""
    written: list[File] = []
    for each in map(as_object, listed):
        if not isinstance(each.get("content"), str):
            yield Skip(place, "One of its memories is not a text.")
            continue
        saved = Times(reading).read(each["updated_at"], place) if each.get("updated_at") else file.modified
        name = f"{file.name}/{text_or_empty(each.get('path')).strip('/') or len(written)}"
        # With its mark, it is read as UTF-8 whichever encoding the file around it has. Its size has been counted there.
        written.append(File(name, 0, saved, partial(io.BytesIO, each["content"].encode("utf-8-sig"))))
    for item in notes.read(written, reading, {}):
        if isinstance(item, MemoryItem) and item.request.version:
            version = NoteVersion(
                place=account + item.place.removeprefix(file.name)[-500:], saved=item.request.version.saved
            )
            yield replace(item, request=replace(item.request, source="claude", version=version))
        else:
            yield item
