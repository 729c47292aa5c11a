"""Telling speech from what clients, and this gateway, wrap around it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from orbitwell_common.text.block import OPENING, without_blocks

USER_LABEL = "[The user's own words follow.]"

_WRAPPERS = (
    "attachment workspace_attachment proxy_sender orbitwell-app-state system-reminder environment_details "
    "environment_context user_instructions ide_opened_file ide_selection local-command-stdout local-command-caveat "
    "command-name command-message"
)
_THOUGHT = re.compile(r"\A\s*<(think|thinking)>.*?</\1>", re.DOTALL)
_OPENING_TAG = re.compile(rf"<({'|'.join(_WRAPPERS.split())})(?=[\s/>])([^<>]{{0,2000}})>", re.IGNORECASE)
_MANIFEST = re.compile(r"<!-- ambient-ids ([\w=, ]{1,2000}) -->")


class Wrapper(NamedTuple):
    """`content` is None for a tag that closes itself."""

    name: str
    attributes: str
    content: str | None
    start: int
    end: int


def wrappers(text: str) -> Iterator[Wrapper]:
    """A tag that is never closed is the user's own text."""
    position, unclosed = 0, set()
    while tag := _OPENING_TAG.search(text, position):
        name, position = tag[1].lower(), tag.end()
        if tag[2].endswith("/"):
            yield Wrapper(name, tag[2], None, tag.start(), position)
        elif name not in unclosed and (closing := re.compile(f"</{name}>", re.IGNORECASE).search(text, position)):
            position = closing.end()
            yield Wrapper(name, tag[2], text[tag.end() : closing.start()], tag.start(), position)
        else:
            unclosed.add(name)


def unwrapped(text: str, goes: Callable[[Wrapper], bool] = lambda _: True) -> str:
    kept, position = [], 0
    for wrapper in filter(goes, wrappers(text)):
        kept.append(text[position : wrapper.start])
        position = wrapper.end
    return "".join([*kept, text[position:]]).strip() if kept else text


def spoken(text: str) -> str:
    """What a user typed."""
    return unwrapped(without_blocks(text)).replace(USER_LABEL, "").strip() if "<" in text else text.strip()


def answered(text: str) -> str:
    """What a model replied, without the reasoning that some put in front, or any block that it repeated."""
    return spoken(_THOUGHT.sub("", text))


def ids_shown_in(text: str) -> list[str]:
    """The cards of blocks that the client itself holds, as when a prompt hook has added them."""
    manifests = _MANIFEST.findall(text) if OPENING in text else []
    return [id for manifest in manifests for id in re.findall(r"[=,](\w{1,128})", manifest)]
