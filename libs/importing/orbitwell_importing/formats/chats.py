"""The conversations of a ChatGPT or a Claude export."""

import re
from collections.abc import Iterator
from contextlib import suppress

from orbitwell_common.domain.errors import Invalid, Malformed
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.messages.writes import START
from orbitwell_importing.building import turn_items
from orbitwell_importing.items import Item, LeftOut, Skip, TurnItem
from orbitwell_importing.objects import Object
from orbitwell_importing.reading import or_skip
from orbitwell_importing.times import Times
from orbitwell_speech import answered, spoken
from orbitwell_speech.refs import marked

# ChatGPT marks its citations with characters of the private use area.
_CITATION = re.compile("\ue200(?!entity)[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【[^【】†]{1,20}†[^【】]{0,200}】")
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_SENDERS = {"human": "user", "user": "user", "assistant": "assistant"}
_TITLE_CHARACTERS = 512
# The turn before may have been erased, and then an earlier one shows the branch.
_FOLLOWED = 4
_ABANDONED = "messages that were edited or regenerated"


class _Conversation:
    """A turn without a time has that of the one before it, or else the conversation's."""

    def __init__(self, source: str, place: str, id: object, title: object, began: list[object], times: Times) -> None:
        self._source, self._place, self._times = source, place, times
        self._at = next(filter(None, map(self._time, began)), None)
        self._id = f"{source}:{id}"
        self._metadata = {"title": title[:_TITLE_CHARACTERS]} if isinstance(title, str) and title else None
        self._count = 0
        self._before: list[str | None] = [START]

    def _time(self, stated: object) -> str | None:
        with suppress(Invalid):
            return self._times.read(stated, self._place) if stated else None
        return None

    def said(self, role: str, written: str, ref: object, at: object) -> Iterator[Item]:
        self._at = self._time(at) or self._at
        self._count += 1
        if not (text := spoken(written) if role == "user" else answered(written)):
            yield LeftOut("messages without text, such as pictures")
            return
        label = str(ref) if ref else derived_id(self._count, role, marked(written))
        fields = {"role": role, "text": text, "at": self._at, "ref": label, "metadata": self._metadata}
        place = f"{self._place}, message {self._count}"
        for item in or_skip(place, turn_items, place, self._id, self._source, fields | {"follows": self._before}):
            if isinstance(item, TurnItem):
                self._before = [item.turn.ref, *(ref for ref in self._before[: _FOLLOWED - 1] if ref != START)]
            yield item


def _object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def chatgpt(place: str, found: Object, times: Times) -> Iterator[Item]:
    if not isinstance(found.get("mapping"), dict):
        raise Malformed("It is not a ChatGPT conversation: it has no `mapping`.")
    nodes = {id: _object(node) for id, node in found["mapping"].items()}
    branch = _branch(nodes, found.get("current_node"))
    messages = {id: _object(nodes[id].get("message")) for id in branch}
    stated = [message.get("create_time") for message in messages.values()]
    began = [found.get("create_time"), *stated, found.get("update_time")]
    id = (
        found.get("conversation_id")
        or found.get("id")
        or derived_id(str(found.get("title")), str(began[0]), branch[:2])
    )
    conversation = _Conversation("chatgpt", place, id, found.get("title"), began, times)
    for node, message in messages.items():
        role, content = str(_object(message.get("author")).get("role")).lower(), _object(message.get("content"))
        if cause := message and _not_speech(message, role, content):
            yield LeftOut(cause)
        elif message:
            yield from conversation.said(role, _words(content), message.get("id") or node, message.get("create_time"))
    abandoned = (node for id, node in nodes.items() if id not in messages and node.get("message"))
    yield from (LeftOut(_ABANDONED) for _ in abandoned)


def _branch(nodes: dict[str, Object], current: object) -> list[str]:
    """From the root to `current`, or without that to the latest leaf."""
    if nodes and str(current) not in nodes:
        parents = {str(node.get("parent")) for node in nodes.values()}
        leaves = [id for id in nodes if id not in parents] or list(nodes)
        current = max(reversed(leaves), key=lambda id: _seconds(_object(nodes[id].get("message")).get("create_time")))
    path: dict[str, None] = {}
    while (id := str(current)) in nodes and id not in path:
        path[id], current = None, nodes[id].get("parent")
    return list(reversed(path))


def _seconds(stated: object) -> float:
    return stated if isinstance(stated, int | float) else 0


def _not_speech(message: Object, role: str, content: Object) -> str | None:
    metadata = _object(message.get("metadata"))
    if role == "tool" or message.get("recipient") not in (None, "all"):
        return "tool calls and their results"
    if role not in ("user", "assistant") or metadata.get("is_visually_hidden_from_conversation"):
        return "system and hidden messages"
    if content.get("content_type") not in (None, "text", "multimodal_text") or message.get("channel") == "analysis":
        return "reasoning, code runs and other content that is not speech"
    return None


def _words(content: Object) -> str:
    """A part is a text, a picture, or what was said aloud."""
    parts = (part if isinstance(part, str) else _object(part).get("text") for part in _list(content.get("parts")))
    text = "\n".join(part for part in parts if isinstance(part, str) and part)
    return text if text.isascii() else _CITATION.sub("", _ENTITY.sub(r"\1", text))


def claude(place: str, found: Object, times: Times) -> Iterator[Item]:
    if not isinstance(found.get("chat_messages"), list):
        raise Malformed("It is not a Claude conversation: it has no `chat_messages`.")
    messages = list(map(_object, found["chat_messages"]))
    began = [found.get("created_at"), *(message.get("created_at") for message in messages), found.get("updated_at")]
    id = found.get("uuid") or found.get("id") or derived_id(str(found.get("name")), str(began[0]), str(messages[:1]))
    conversation = _Conversation("claude", place, id, found.get("name"), began, times)
    kept = _claude_branch(messages, found.get("current_leaf_message_uuid"))
    for number, message in enumerate(messages, 1):
        if number - 1 not in kept:
            yield LeftOut(_ABANDONED)
            continue
        if (role := _SENDERS.get(str(message.get("sender")).strip().lower())) is None:
            yield Skip(f"{place}, message {number}", "Its `sender` is neither `human` nor `assistant`.")
            continue
        yield from conversation.said(role, _claude_words(message), message.get("uuid"), message.get("created_at"))
        yield from (LeftOut("attachments") for _ in _list(message.get("attachments")))


def _claude_branch(messages: list[Object], current: object) -> set[int]:
    """The places of the messages that lead to `current`, or without that to the latest leaf.

    Older exports have no links. A message whose parent is not there follows the one before it, so that none is lost.
    """
    places = {str(message["uuid"]): at for at, message in enumerate(messages) if message.get("uuid")}
    named = [str(message.get("parent_message_uuid", "")) for message in messages]
    if places.keys().isdisjoint(named):
        return set(range(len(messages)))
    parents = [
        places.get(name, -1 if name and name == named[0] and role == messages[0].get("sender") else at - 1)
        for at, (name, role) in enumerate(zip(named, (each.get("sender") for each in messages), strict=True))
    ]
    leaves = set(range(len(messages))).difference(parents) or {len(messages) - 1}
    at = places.get(str(current), max(leaves, key=lambda leaf: (str(messages[leaf].get("created_at") or ""), leaf)))
    path: set[int] = set()
    while at >= 0 and at not in path:
        path.add(at)
        at = parents[at]
    return path


def _claude_words(message: Object) -> str:
    """`text` repeats the blocks, with reasoning and placeholders for tools, so it counts only if no block is known."""
    blocks = list(map(_object, _list(message.get("content"))))
    texts = [block.get("text") for block in blocks if block.get("type") in ("text", "voice_note")]
    working = any(block.get("type") in ("thinking", "tool_use", "tool_result") for block in blocks)
    if not any(texts) and not working:
        texts = [message.get("text") or message.get("content")]
    return "\n\n".join(text.strip() for text in texts if isinstance(text, str) and text.strip())
