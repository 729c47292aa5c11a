"""Reading the records of a Claude Code or Codex transcript, newest first. What cannot be read is passed over."""

import json
import os
import re
import zlib
from collections.abc import Callable, Iterator

from orbitwell_speech import answered, frames, spoken

# As events, and as the items that newer versions write in their place.
_CODEX_ROLES = {
    "user_message": "user",
    "agent_message": "assistant",
    "UserMessage": "user",
    "AgentMessage": "assistant",
}
_TEXTS = ("text", "Text", "input_text", "output_text")
_COMPACTIONS = (b'"compact_boundary"', b'"compacted"')


class Message:
    """`text` is what was said, and is empty if the client or another agent wrote what is `written`.

    `ref` is the client's own id for it, and `at` the time as the client wrote it. One that is `queued` was typed while
    the agent worked.
    """

    def __init__(self, role: str, written: str, ref: object = None, at: object = None, *, queued: bool = False) -> None:
        self.role = role
        self.written = written
        self.text = spoken(written) if role == "user" else answered(written)
        self.ref = ref if isinstance(ref, str) else None
        self.at = at if isinstance(at, str) else None
        self.queued = queued


def read_tail(path: object, size: int) -> bytes:
    """The last `size` bytes, as UTF-8. Its first line may be the end of one."""
    try:
        if not isinstance(path, str) or not os.path.isfile(path := os.path.expanduser(path)):
            return b""
        with open(path, "rb") as file:
            head = file.read(4)
            file.seek(max(file.seek(0, os.SEEK_END) - size, 0) // 4 * 4)
            tail = file.read(size + 4)
    except OSError:
        return b""
    if not (encoding := json.detect_encoding(head)).startswith("utf-8"):
        order = "" if encoding.endswith("e") else "-le" if head[0] == 0xFF else "-be"
        tail = tail.decode(encoding + order, "replace").encode()
    return tail if b"\n" in tail else tail.replace(b"\r", b"\n")


def records(tail: bytes, wanted: Callable[[bytes], bool] = bool) -> Iterator[object]:
    end = len(tail)
    while end > 0:
        start = tail.rfind(b"\n", 0, end) + 1
        line, end = tail[start:end], start - 1
        if not wanted(line):
            continue
        try:
            yield json.loads(line.decode(errors="replace").strip().lstrip("\ufeff"), strict=False)
        except (ValueError, RecursionError):
            continue


def messages(tail: bytes, *, prompts_only: bool = False) -> Iterator[Message]:
    """A message that is written twice in a row, in two shapes, counts once."""
    last = None
    for message in written(tail, _may_be_a_prompt if prompts_only else may_be_a_message):
        if message.text and (message.role == "user" or not prompts_only) and last != (message.role, message.text):
            last = message.role, message.text
            yield message


def may_be_a_message(line: bytes) -> bool:
    """Tools fill most of a transcript, and parsing is slow. Inside a JSON string these quotes would be escaped."""
    tools = b'"tool_result"' in line or b'"tool_use"' in line or b'"function_call_output"' in line
    return not tools or b'"text"' in line


def written(tail: bytes, wanted: Callable[[bytes], bool] = may_be_a_message) -> Iterator[Message]:
    """Every message, also those that the client wrote in the user's role."""
    items = b'"response_item"' in tail and _lacks_prompt_events(tail)
    return filter(None, (message_in(record, prompt_items=items) for record in records(tail, wanted)))


def _lacks_prompt_events(tail: bytes) -> bool:
    """The tail of a long turn has no prompt at all. Its replies then show whether this Codex writes such events."""
    whole = b'"session_meta"' in tail
    return not any(f'"{kind}"'.encode() in tail for kind, role in _CODEX_ROLES.items() if role == "user" or not whole)


def _may_be_a_prompt(line: bytes) -> bool:
    if b'"tool_result"' in line:
        return b'"text"' in line
    return b'"user"' in line or b'"user_message"' in line or b'"UserMessage"' in line or b'"queued_command"' in line


def speech(record: object) -> Message | None:
    """What the user or the agent said, if this record holds that."""
    return message if (message := message_in(record)) and message.text else None


def message_in(record: object, *, prompt_items: bool = False) -> Message | None:
    """A text in the role of the user or the agent, whoever wrote it.

    Codex mixes its own words into the items in the user's role, so `prompt_items` is for a file that has no other.
    """
    if not isinstance(record, dict) or any(map(record.get, ("isMeta", "isSidechain", "isCompactSummary"))):
        return None
    about = record
    match record:
        case {
            "type": "event_msg",
            "payload": {"type": str(kind), "message": content}
            | {"type": "item_completed", "item": {"type": str(kind), "content": content}},
        } if kind in _CODEX_ROLES:
            role = _CODEX_ROLES[kind]
        case {"type": "response_item", "payload": {"type": "message", "role": str(role), "content": parts}} if (
            role == "assistant" or (role == "user" and prompt_items)
        ):
            # The event that tells of the same reply has no citations.
            content = text_of(parts).partition("<oai-mem-citation>")[0]
        case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": content}}:
            role, about = "user", record["attachment"]
        case {"type": "user" | "assistant" as role, "message": {"content": content}} | {
            "role": "user" | "assistant" as role,
            "content": content,
        } if not record.get("isApiErrorMessage"):
            pass
        case _:
            return None
    message = Message(role, text_of(content), record.get("uuid"), record.get("timestamp"), queued=about is not record)
    if role == "user" and not _is_typed(about):
        message.text = ""
    return message if message.written else None


def with_reply(said: list[Message], reply: Message) -> list[Message]:
    """The stop hook may run before the client has written the reply to the transcript."""
    written = said and said[-1].role == "assistant" and said[-1].text and reply.text.endswith(said[-1].text)
    return [*said, reply] if reply.text and not written else said


def _is_typed(about: dict[str, object]) -> bool:
    """Newer versions of Claude Code say where a prompt came from."""
    kind = origin.get("kind") if isinstance(origin := about.get("origin"), dict) else None
    return kind in (None, "human") and about.get("commandMode") in (None, "prompt") and not about.get("isMeta")


def text_of(content: object) -> str:
    if isinstance(content, list):
        texts = (part.get("text") for part in content if isinstance(part, dict) and part.get("type") in _TEXTS)
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def surfaced(tail: bytes, blocks: int) -> dict[str, int]:
    """How often each id is in the manifests of the last few blocks. A compaction has taken earlier ones from view."""
    counts: dict[str, int] = {}
    end = len(tail)
    while blocks and (found := tail.rfind(b"ambient-ids ", 0, end)) >= 0:
        start = tail.rfind(b"\n", 0, found) + 1
        stop = tail.find(b"\n", found) + 1 or len(tail)
        if any(tail.find(each, start, end) >= 0 for each in _COMPACTIONS):
            break
        line, end = tail[start:stop], start
        manifest = re.match(rb"ambient-ids ((?:\w+=[\w,-]* )+)--", line[found - start :])
        if manifest and frames.MEMORY.encode() in line and not re.search(rb'"isSidechain": ?true', line):
            blocks -= 1
            # Having been in the opening makes nothing less worth showing for a prompt that it answers.
            slots = re.sub(r"\b(opening|profile)=\S*", "", manifest[1].decode())
            for id in set(re.findall(r"[=,]([\w-]{1,128})", slots)):
                counts[id] = counts.get(id, 0) + 1
    return counts


def compacted(tail: bytes) -> str | None:
    """The time of the latest compaction as the client wrote it, or else a checksum of its record."""
    if tail.rfind(b'"compact') < 0:  # how both of their marks begin
        return None
    for record in records(tail, lambda line: any(each in line for each in _COMPACTIONS)):
        if not isinstance(record, dict) or record.get("isSidechain"):
            continue
        if record.get("subtype") == "compact_boundary" or record.get("type") == "compacted":
            at = record.get("timestamp")
            return at if isinstance(at, str) else f"#{zlib.crc32(json.dumps(record).encode())}"
    return None


def labelled(text: str) -> list[Message]:
    """Paragraphs that start with `[user]` or `[assistant]`, oldest first. What has no label is the user's."""
    pieces = ["user", *re.split(r"(?m)^\[(user|assistant)\] ?", text)]
    return [message for message in map(Message, pieces[::2], pieces[1::2]) if message.text]


def tool_output(record: object) -> Message | None:
    """What a tool gave the agent, if this record holds that."""
    if not isinstance(record, dict):
        return None
    match record:
        case {"type": "user", "message": {"content": list(parts)}}:
            results = (part for part in parts if isinstance(part, dict) and part.get("type") == "tool_result")
            text = "\n".join(text_of(result.get("content")) for result in results)
        case {"type": "response_item", "payload": {"type": "function_call_output", "output": str(text)}}:
            pass
        case _:
            return None
    message = Message("assistant", text, at=record.get("timestamp"))
    return message if message.text else None
