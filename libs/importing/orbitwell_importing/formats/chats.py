"""The conversations of a ChatGPT or a Claude export."""

import re
from collections.abc import Iterator

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.domain.ids import derived_id
from orbitwell_importing.formats.conversations import ABANDONED, ATTACHMENTS, HIDDEN, Conversation, branch, role_of
from orbitwell_importing.items import Item, LeftOut, Skip
from orbitwell_importing.objects import Object, as_list, as_object, seconds
from orbitwell_importing.reading import or_skip
from orbitwell_importing.times import Times

# ChatGPT marks its citations with characters of the private use area.
_CITATION = re.compile("\ue200(?!entity)[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【[^【】†]{1,20}†[^【】]{0,200}】")
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_SENDERS = {"human": "user", "user": "user", "assistant": "assistant"}


def chatgpt(place: str, found: Object, times: Times) -> Iterator[Item]:
    if not isinstance(found.get("mapping"), dict):
        raise Malformed("It is not a ChatGPT conversation: it has no `mapping`.")
    nodes = {id: as_object(node) for id, node in found["mapping"].items()}
    kept = _chatgpt_branch(nodes, found.get("current_node"))
    messages = {id: as_object(nodes[id].get("message")) for id in kept}
    stated = [message.get("create_time") for message in messages.values()]
    began = [found.get("create_time"), *stated, found.get("update_time")]
    id = found.get("conversation_id") or found.get("id") or derived_id(str(found.get("title")), str(began[0]), kept[:2])
    conversation = Conversation("chatgpt", id, times, title=found.get("title"), began=began)
    for number, node in enumerate(filter(messages.get, messages), 1):
        where = f"{place}, message {number}"
        yield from or_skip(where, _chatgpt_message, where, node, messages[node], conversation)
    yield from (LeftOut(ABANDONED, place) for id, node in nodes.items() if id not in messages and node.get("message"))


def _chatgpt_message(place: str, node: str, message: Object, conversation: Conversation) -> Iterator[Item]:
    role, content = role_of(as_object(message.get("author")).get("role")), as_object(message.get("content"))
    if cause := _not_speech(message, role, content):
        yield LeftOut(cause, place if role == "user" else None)
        return
    ref, at = message.get("id") or node, message.get("create_time")
    yield from conversation.said(place, role, _words(content), ref=ref, at=at)
    yield from (LeftOut(ATTACHMENTS, place) for _ in as_list(as_object(message.get("metadata")).get("attachments")))


def _chatgpt_branch(nodes: dict[str, Object], current: object) -> list[str]:
    """Some exports have only one of `parent` and `children`, or neither."""
    stamps = {id: seconds(as_object(node.get("message")).get("create_time")) for id, node in nodes.items()}
    # One without a time keeps its place in the file.
    order, latest = dict[str, float](), 0.0
    for id, stamp in stamps.items():
        order[id] = latest = stamp or latest
    listed = {str(child): id for id, node in nodes.items() for child in as_list(node.get("children"))}
    named = {id: nodes[id].get("parent") or listed.get(id) for id in sorted(nodes, key=order.__getitem__)}
    # The root may be missing, and then its children are the roots.
    root = next((parent for id, parent in named.items() if str(parent) not in nodes), None)
    return branch(
        {id: None if parent in (root, None) else str(parent) for id, parent in named.items()}, current, stamps
    )


def _not_speech(message: Object, role: str, content: Object) -> str | None:
    metadata = as_object(message.get("metadata"))
    if role == "tool" or message.get("recipient") not in (None, "all"):
        return "tool calls and their results"
    if content.get("content_type") == "user_editable_context":
        return "custom instructions"
    if role not in ("user", "assistant") or metadata.get("is_visually_hidden_from_conversation"):
        return HIDDEN
    if content.get("content_type") not in (None, "text", "multimodal_text") or message.get("channel") == "analysis":
        return "reasoning, code runs and other content that is not speech"
    return None


def _words(content: Object) -> str:
    """A part is a text, a picture, or what was said aloud."""
    parts = (part if isinstance(part, str) else as_object(part).get("text") for part in as_list(content.get("parts")))
    text = "\n".join(part for part in parts if isinstance(part, str) and part)
    return text if text.isascii() else _CITATION.sub("", _ENTITY.sub(r"\1", text))


def claude(place: str, found: Object, times: Times) -> Iterator[Item]:
    if not isinstance(found.get("chat_messages"), list):
        raise Malformed("It is not a Claude conversation: it has no `chat_messages`.")
    messages = list(map(as_object, found["chat_messages"]))
    began = [found.get("created_at"), *(message.get("created_at") for message in messages), found.get("updated_at")]
    id = found.get("uuid") or found.get("id") or derived_id(str(found.get("name")), str(began[0]), str(messages[:1]))
    conversation = Conversation("claude", id, times, title=found.get("name"), began=began)
    kept = _claude_branch(messages, found.get("current_leaf_message_uuid"))
    for number, message in enumerate(messages, 1):
        where = f"{place}, message {number}"
        if number - 1 not in kept:
            yield LeftOut(ABANDONED, where)
            continue
        if (role := _SENDERS.get(str(message.get("sender")).strip().lower())) is None:
            yield Skip(where, "Its `sender` is neither `human` nor `assistant`.")
            continue
        yield from conversation.said(
            where, role, _claude_words(message), ref=message.get("uuid"), at=message.get("created_at")
        )
        yield from (LeftOut(ATTACHMENTS, where) for _ in as_list(message.get("attachments")))


def _claude_branch(messages: list[Object], current: object) -> set[int]:
    """The places of its messages. Older exports have no links, and the first message's parent is never there."""
    ids = {str(message["uuid"]): str(at) for at, message in enumerate(messages) if message.get("uuid")}
    links = [(str(message.get("parent_message_uuid", "")), message.get("sender")) for message in messages]
    parents = {
        str(at): ids.get(link[0], None if link[0] and link == links[0] else "unknown") for at, link in enumerate(links)
    }
    times = {str(at): str(message.get("created_at") or "") for at, message in enumerate(messages)}
    return set(map(int, branch(parents, ids.get(str(current)), times)))


def _claude_words(message: Object) -> str:
    """`text` repeats the blocks, with reasoning and placeholders for tools, so it counts only if no block is known."""
    blocks = list(map(as_object, as_list(message.get("content"))))
    texts = [block.get("text") for block in blocks if block.get("type") in ("text", "voice_note")]
    working = any(block.get("type") in ("thinking", "tool_use", "tool_result") for block in blocks)
    if not any(texts) and not working:
        texts = [message.get("text") or message.get("content")]
    return "\n\n".join(text.strip() for text in texts if isinstance(text, str) and text.strip())
