"""YAML frontmatter as people type it.

It is handled as the parser's events. Nothing is constructed from a tag, nesting and aliases are bounded as they are
read, and a value that is written back is spelled as it was: 007 and 2026-03-14 stay what they are.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import yaml

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Malformed, TooLarge

_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MOST_EVENTS, _MOST_CHARACTERS = 50_000, 1024 * 1024
_NO_WRAPPING = 1 << 20
_FENCED = re.compile(r"\s*?^[ \t]*-{3,}[ \t]*\n(.*?)^(?:-{3,}|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = r"""(?:\w[\w .-]{0,80}?|"[^"\n]*"|'[^'\n]*')"""
_STARTS_WITH_KEY = re.compile(rf"(?:\s*#.*\n)*\s*(?:{_KEY}[ \t]*[:：]|\{{)")
_ENTRY_START = re.compile(rf"^(?={_KEY}[ \t]*:(?:\s|$))", re.MULTILINE)


class Value(NamedTuple):
    """`plain` is text, lists and dictionaries."""

    plain: object
    events: list[yaml.Event]

    @property
    def as_yaml(self) -> str:
        first = self.events[0]
        if isinstance(first, yaml.ScalarEvent) and not (first.style or first.tag or "\n" in first.value):
            return str(first.value)
        return _emit(self.events).removesuffix("...\n").removesuffix("\n" if _ends_freely(self.events) else "")


def split(text: str) -> tuple[str, str]:
    """The frontmatter and the body. Prose between two rules is no frontmatter."""
    if fenced := _FENCED.match(text):
        if _STARTS_WITH_KEY.match(fenced[1]) or not fenced[1].strip():
            return fenced[1], text[fenced.end() :]
    elif re.match(rf"\s*---[ \t]*\n{_KEY}:\s", text):
        raise Malformed("Its frontmatter is never closed. Put a line of --- after the last key.")
    return "", text


def read(head: str) -> dict[str, Value]:
    if len(head) > _MOST_CHARACTERS:
        raise TooLarge("Its frontmatter is over the limit of 1 MiB.")
    # Both may pass for valid YAML: a wide colon as part of a name, and `tags: #a #b` as no tags and a comment.
    head = re.sub(r"(?m)^(\w+)：", r"\1: ", head)
    head = re.sub(r"(?im)^(tags?[ \t]*:)[ \t]*(#\S.*)", lambda line: f"{line[1]} {_quoted(line[2])}", head)
    try:
        return _entries(head)
    except yaml.YAMLError:
        return _mended(head)


def _mended(head: str) -> dict[str, Value]:
    """Tabs, a colon that is wide or lacks its space, and a line whose value needed quotation marks."""
    head = re.sub(r"(?m)^[\t\u3000\xa0]+", lambda tabs: "  " * len(tabs[0]), head)
    head = re.sub(rf"(?m)^({_KEY})[ \t]*[:：](?!//)[ \t\u3000\xa0]*", r"\1: ", head)
    entries: dict[str, Value] = {}
    line = 2
    for entry in _ENTRY_START.split(head):
        try:
            entries |= _entries(entry)
        except yaml.YAMLError:
            if not (pair := re.fullmatch(rf"({_KEY}): (\S.*)\s*", entry)):
                raise Malformed(f"Its frontmatter is not valid YAML from line {line}. Write `name: value`.") from None
            entries[pair[1].strip("'\"")] = _text_value(pair[2].rstrip())
        line += entry.count("\n")
    return entries


def _entries(text: str) -> dict[str, Value]:
    if not (events := _events(text)):
        return {}
    if not isinstance(events[0], yaml.MappingStartEvent):
        raise yaml.YAMLError
    entries, at = {}, 1
    while at < len(events) - 1:
        key, start = _plain(events, at)
        plain, at = _plain(events, start)
        entries[str(key)] = Value(plain, events[start:at])
    return entries


def _events(text: str) -> list[yaml.Event]:
    """Of one value, with each alias replaced by what it stands for."""
    events: list[yaml.Event] = []
    anchors: dict[str, tuple[int, int]] = {}
    opened: list[tuple[str | None, int]] = []
    characters = 0
    for event in yaml.parse(text, _LOADER):
        before = len(events)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise yaml.YAMLError
            events += events[slice(*anchors[event.anchor])]
        elif isinstance(event, yaml.NodeEvent):
            opened.append((event.anchor, before))
            event.anchor = None
            events.append(event)
        elif isinstance(event, yaml.CollectionEndEvent):
            events.append(event)
        elif isinstance(event, yaml.DocumentStartEvent) and events:
            raise yaml.YAMLError
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchors |= {anchor: (start, len(events))} if anchor else {}
        characters += sum(len(getattr(each, "value", "")) for each in events[before:])
        if len(opened) > limits.NESTING or len(events) > _MOST_EVENTS or characters > _MOST_CHARACTERS:
            raise TooLarge(
                f"Its frontmatter is nested deeper than {limits.NESTING} levels, or repeats itself too often."
            )
    return events


def _plain(events: list[yaml.Event], at: int, depth: int = 0) -> tuple[object, int]:
    """The value that starts at `at`, and where the next one starts."""
    if isinstance(event := events[at], yaml.ScalarEvent):
        return None if not event.style and event.value in ("", "~", "null") else event.value, at + 1
    if depth > limits.NESTING:  # by aliases inside one another
        raise TooLarge(f"Its frontmatter is nested deeper than {limits.NESTING} levels.")
    members, at = [], at + 1
    while not isinstance(events[at], yaml.CollectionEndEvent):
        member, at = _plain(events, at, depth + 1)
        members.append(member)
    if isinstance(event, yaml.MappingStartEvent):
        return dict(zip(map(str, members[::2]), members[1::2], strict=True)), at + 1
    return members, at + 1


def value_of(written: str) -> Value:
    """From `Value.as_yaml`. What is no YAML is taken as a text."""
    try:
        events = _events(written)
        return Value(_plain(events, 0)[0], events) if events else _text_value(written, plain=not written)
    except (yaml.YAMLError, TooLarge):
        return _text_value(written)


def as_yaml(value: object) -> str:
    """For a value from JSON, a table or a database."""
    if isinstance(value, str) and re.fullmatch(r"\w[\w./@-]*(?: [\w./@-]+)*", value):
        return value
    return _quoted(value)


def write(entries: Iterable[tuple[str, Value | object]]) -> str:
    """With both fences. Anything but a Value is text, a number, a flag, or a list or dictionary of those."""
    return f"---\n{_emit(_mapping(entries))}---\n".replace("\n...\n---\n", "\n---\n")


def _mapping(entries: Iterable[tuple[str, object]]) -> Iterator[yaml.Event]:
    yield yaml.MappingStartEvent(None, None, True, flow_style=False)
    for name, value in entries:
        yield from _spelled(name)
        yield from _spelled(value)
    yield yaml.MappingEndEvent()


def _spelled(value: object) -> Iterator[yaml.Event]:
    if isinstance(value, Value):
        yield from value.events
    elif isinstance(value, Mapping):
        yield from _mapping(value.items())
    elif isinstance(value, list | tuple):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=False)
        for member in value:
            yield from _spelled(member)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, str):
        # In quotation marks if any version of YAML could take it for a number, a flag or nothing.
        typed = re.match(r"(?i)[-+.\d~=<]|(?:true|false|yes|no|on|off|null|)$", value)
        yield from _text_value(value, plain=not typed and value.isprintable()).events
    else:
        yield from _text_value(json.dumps(value), plain=True).events


def _text_value(text: str, *, plain: bool = False) -> Value:
    return Value(text, [yaml.ScalarEvent(None, None, (plain, True), text, style=None if plain else '"')])


def _quoted(value: object) -> str:
    """JSON is YAML, but for a few characters that YAML wants escaped."""
    written = json.dumps(value, ensure_ascii=False, default=str)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", written)


def _ends_freely(events: list[yaml.Event]) -> bool:
    """The last line end of a block of text is part of it."""
    return all(getattr(event, "style", None) not in ("|", ">") for event in events)


def _emit(events: Iterable[yaml.Event]) -> str:
    framed = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), *events, yaml.DocumentEndEvent()]
    return str(yaml.emit([*framed, yaml.StreamEndEvent()], allow_unicode=True, width=_NO_WRAPPING))
