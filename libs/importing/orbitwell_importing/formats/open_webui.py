"""The chats that Open WebUI exports. Older versions wrote each without the `chat` around it."""

import re
from collections.abc import Iterator

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.domain.ids import derived_id
from orbitwell_importing.formats.conversations import ABANDONED, ATTACHMENTS, HIDDEN, Conversation, branch, role_of
from orbitwell_importing.items import Item, LeftOut
from orbitwell_importing.objects import Object, as_list, as_object, seconds
from orbitwell_importing.reading import or_skip
from orbitwell_importing.times import Times
from orbitwell_speech.refs import short_mark
from orbitwell_speech.transcript import text_of

# It keeps a reply's reasoning and tool calls in the text, folded away. A reply that was stopped leaves one open.
_FOLDED = re.compile(r'(?s)<details type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|\Z)')


def is_chat(found: Object) -> bool:
    chat = as_object(found.get("chat"))
    return "messages" in as_object((chat or found).get("history")) or isinstance(chat.get("messages"), list)


def read(place: str, found: Object, times: Times) -> Iterator[Item]:
    if not is_chat(found):
        raise Malformed("It is not an Open WebUI chat: it has no `history` of messages.")
    chat = as_object(found.get("chat")) or found
    history = as_object(chat.get("history"))
    tree = as_object(history.get("messages"))
    listed = {str(at): as_object(each) | {"parentId": None} for at, each in enumerate(as_list(chat.get("messages")))}
    messages = {id: as_object(each) for id, each in tree.items()} or listed
    stamps = {id: seconds(each.get("timestamp")) if tree else 0 for id, each in messages.items()}
    parents = {id: str(parent) if (parent := each.get("parentId")) else None for id, each in messages.items()}
    kept = branch(dict(sorted(parents.items(), key=lambda each: stamps[each[0]])), history.get("currentId"), stamps)
    title, began = found.get("title") or chat.get("title"), [found.get("created_at"), chat.get("timestamp")]
    id = found.get("id") or chat.get("id") or derived_id(str(began), [str(messages[id]) for id in kept[:1]])
    conversation = Conversation("open-webui", id, times, title=title, began=began)
    for number, key in enumerate(kept, 1):
        where = f"{place}, message {number}"
        yield from or_skip(where, _message, where, key if tree else None, messages.pop(key), conversation)
    yield from (LeftOut(ABANDONED, place) for _ in messages)


def _message(place: str, key: str | None, message: Object, conversation: Conversation) -> Iterator[Item]:
    if (role := role_of(message.get("role"))) not in ("user", "assistant"):
        yield LeftOut(HIDDEN)
        return
    words = text_of(message.get("content")) if role == "user" else _reply(message)
    # A message that is edited and saved, and not sent again, keeps its id.
    ref = f"{id}:{short_mark(words)}" if (id := key or message.get("id")) else None
    yield from conversation.said(place, role, words, ref=ref, at=message.get("timestamp"))
    yield from (LeftOut(ATTACHMENTS, place) for _ in as_list(message.get("files")))


def _reply(message: Object) -> str:
    """Newer versions may leave `content` empty, and list the reply's parts in `output`."""
    parts = (as_object(each) for each in as_list(message.get("output")))
    listed = (text_of(part.get("content")) for part in parts if part.get("type") == "message")
    return _FOLDED.sub("", text_of(message.get("content"))).strip() or "\n\n".join(filter(None, listed))
