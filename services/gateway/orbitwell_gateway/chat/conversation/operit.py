"""Operit packs the phone's state into user messages, where a model takes it for speech. This moves it out."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from orbitwell_common.events.chat import Unpacking
from orbitwell_common.text.lists import word_list
from orbitwell_common.text.terms import fold
from orbitwell_gateway.chat.conversation.history import History
from orbitwell_gateway.chat.protocols.base import Json, Message
from orbitwell_speech.elements import Wrapper, added, without

_CHARACTERS = 1800
_BUNDLE = re.compile(r"""message_insert_extra_bundle|filename\s*=\s*["']?time:""", re.IGNORECASE)
_SECTION = re.compile(r"^(?=[ \t]*【[^】\n]{1,80}】)", re.MULTILINE)
_STABLE = word_list(__package__, "stable")


@dataclass(frozen=True)
class Unpacked:
    """`activity` is by the place of the turn that it belongs to, and `cleaned` lists the messages to rewrite."""

    report: Unpacking
    stable: str = ""
    activity: dict[int, str] = field(default_factory=dict)
    cleaned: tuple[int, ...] = ()


def unpack(history: History, before: Collection[int], *, enabled: bool) -> Unpacked:
    """`before` has the turns that were unpacked in their own round. They stay so, or the prefix would change."""
    messages, current = history.messages, history.current
    if not enabled:
        return Unpacked(Unpacking(skip_reason="disabled"))
    packed = {index: found for index, message in enumerate(messages) if (found := _packed(message))}
    skip_reason = None
    if current is None:
        skip_reason = "tool_protocol"
    elif not all(message.plain for message in messages):
        skip_reason = "non_text_content"
    elif not any(map(_is_state, (wrapper for found in packed.values() for wrapper in found))):
        skip_reason = "no_operit_context"
    turns = {*before, current.index} if current and not skip_reason else set(before)
    spoken = {turn.index for turn in history.turns}
    own = {index: _own_messages(history, spoken, index) for index in turns}
    reach = max((places.stop for places in own.values()), default=0)
    packed = {index: found for index, found in packed.items() if index < reach}

    def sections(places: Iterable[int], *, stable: bool) -> list[str]:
        found = (section for index in places for wrapper in packed.get(index, ()) for section in _sections(wrapper))
        return list(dict.fromkeys(section for section in found if _is_stable(section) == stable))

    stable = _framed("Operit Stable Context", sections(packed, stable=True))
    activity = {index: _framed("Operit Activity Context", sections(own[index], stable=False)) for index in turns}
    report = Unpacking(
        enabled=True,
        applied=not skip_reason,
        skip_reason=skip_reason,
        stable_chars=len(stable),
        activity_chars=len(activity.get(current.index, "")) if current else 0,
        cleaned_messages=len(packed),
        dropped_messages=sum(not _cleaned(messages[index].text) for index in packed),
    )
    return Unpacked(report, stable, activity, tuple(packed))


def clean(item: Json) -> bool:
    """Take the app's state out of a message, and say whether anything is left of it."""
    if isinstance(content := item["content"], str):
        item["content"] = _cleaned(content)
    else:
        parts = [part | {"text": _cleaned(part["text"])} if part.get("text") else part for part in content]
        item["content"] = [part for part in parts if part.get("text") != ""]
    return bool(item["content"])


def _cleaned(text: str) -> str:
    return without(text, filter(_is_operits, added(text)))


def _is_state(wrapper: Wrapper) -> bool:
    return wrapper.name == "workspace_attachment" or (
        wrapper.name == "attachment" and bool(_BUNDLE.search(wrapper.attributes))
    )


def _is_operits(wrapper: Wrapper) -> bool:
    """A file that the user attached is not: the model has to read that."""
    return _is_state(wrapper) or (wrapper.content is None and wrapper.name in ("attachment", "proxy_sender"))


def _packed(message: Message) -> list[Wrapper]:
    return list(filter(_is_operits, added(message.text))) if message.role == "user" else []


def _own_messages(history: History, spoken: Collection[int], index: int) -> range:
    """A turn, and the messages of attachments alone that were sent with it."""

    def accompanies(place: int) -> bool:
        inside = 0 <= place < len(history.messages)
        return inside and place not in spoken and history.messages[place].role in ("user", "system")

    start, stop = index, index + 1
    while accompanies(start - 1):
        start -= 1
    while accompanies(stop):
        stop += 1
    return range(start, stop)


def _sections(wrapper: Wrapper) -> Iterator[str]:
    content = (wrapper.content or "").strip()
    if wrapper.name == "workspace_attachment" and content:
        yield f"【Workspace】{content}"
    else:
        yield from filter(None, map(str.strip, _SECTION.split(content)))


def _is_stable(section: str) -> bool:
    title = fold(section.partition("】")[0]) if section.startswith("【") else ""
    return any(word in title for word in _STABLE)


def _framed(heading: str, sections: list[str]) -> str:
    text = re.sub(r"(?i)<(?=/?orbitwell-)", "&lt;", "\n".join(sections))
    opening, closing = f"<orbitwell-app-state>\n{heading} (from the app, not the user)\n", "\n</orbitwell-app-state>"
    room = _CHARACTERS - len(opening) - len(closing)
    return text and opening + (text if len(text) <= room else text[: room - 1] + "…") + closing
