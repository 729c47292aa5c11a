"""What each hook does with its client's payload.

Each returns the context to add, which may be empty. None means that the instance was not asked, and so proves nothing.
"""

from itertools import islice

from orbitwell_client.hooks import frames, notes, transcript
from orbitwell_client.hooks.options import HookFailed, Options
from orbitwell_client.hooks.transcript import Message
from orbitwell_client.hooks.wire import ask

Payload = dict[str, object]

# Claude Code puts 10,000 characters or more in a file, and shows the model only a preview.
ROOM = 9_900
# Someone waits for the prompt hook. The stop hook has to reach back past all the tool output of one turn.
_PROMPT_TAIL_BYTES, _STOP_TAIL_BYTES = 4 << 20, 32 << 20
# Four bytes each still fit the limit of one turn.
_TEXT_CHARACTERS = 64_000
_SCANNED_MESSAGES = 4


def prompt(options: Options, payload: Payload) -> str | None:
    if not isinstance(submitted := payload.get("prompt"), str):
        raise HookFailed("bad_input", "The payload has no `prompt`.")
    if f"<{frames.MEMORY}>" in submitted or not (said := frames.spoken(submitted)):
        return None
    tail = transcript.read_tail(payload.get("transcript_path"), _PROMPT_TAIL_BYTES)
    request: Payload = {
        "prompt": _ends(said),
        "history": _history(payload.get("history"), tail, said, options.history),
        "recently_surfaced": _surfaced(payload.get("recently_surfaced"), tail, options.novelty),
        "max_cards": options.max_cards,
        "max_tokens": options.max_tokens,
        "exclude_tags": options.exclude_tags,
        "exclude_conversation": _conversation(options, payload),
    }
    block = _block(ask(options, "ambient", request), "block", frames.MEMORY)
    session = _session(options, payload)
    if session and (waiting := session.waiting()):
        both = f"{block}\n\n{waiting}".strip()
        if frames.length(both) <= ROOM and session.take():
            return both
    return block


def start(options: Options, payload: Payload) -> str | None:
    if payload.get("source") == "resume":
        return None  # the conversation comes back with the handoff that it began with
    return _block(ask(options, "handoff"), "text", frames.HANDOFF)


def stop(options: Options, payload: Payload) -> str | None:
    said = _latest_messages(payload)
    conversation, session = _conversation(options, payload), _session(options, payload)
    if not conversation or not session:
        raise HookFailed("bad_input", "The payload has no `session_id`.")
    if turns := _finished_turn(said) if options.record else []:
        ask(options, "turns", {"conversation_id": conversation, "turns": turns, "source": options.client})
    scanned = session.scanned()
    fresh = [message for message in said[-_SCANNED_MESSAGES:] if notes.mark(message.text) not in scanned]
    if fresh and options.candidates:
        messages = [{"role": message.role, "text": _ends(message.text)} for message in fresh]
        reply = ask(options, "save-candidates", {"messages": messages, "limit": options.candidates})
        block = _block(reply, "block", frames.SAVE_CANDIDATES)
        session.leave(block, scanned + [notes.mark(message.text) for message in fresh])
        return ""
    return "" if turns else None


def _history(given: object, tail: bytes, said: str, count: int) -> list[str]:
    if isinstance(given, list):
        prompts = (frames.spoken(text) for text in reversed(given) if isinstance(text, str))
    else:
        prompts = (message.text for message in transcript.messages(tail, prompts_only=True))
    earlier: list[str] = []
    while len(earlier) < count and (text := next(prompts, None)) is not None:
        if text and (earlier or text != said):  # the client may have written this prompt down already
            earlier.insert(0, _ends(text))
    return earlier


def _surfaced(given: object, tail: bytes, blocks: int) -> dict[str, int]:
    if isinstance(given, dict) and blocks:
        return {id: count for id, count in given.items() if type(count) is int and 0 < count < 10**6}
    return transcript.surfaced(tail, blocks)


def _latest_messages(payload: Payload) -> list[Message]:
    """Oldest first: the last few, and at least all since the last prompt."""
    tail = b""
    match payload.get("transcript"):
        case list(records):
            newest = (message for message in map(transcript.speech, reversed(records)) if message)
        case str(text):
            newest = (message for message in reversed(transcript.labelled(text)))
        case _:
            tail = transcript.read_tail(payload.get("transcript_path"), _STOP_TAIL_BYTES)
            newest = (message for message in transcript.messages(tail))
    said = list(islice(newest, _SCANNED_MESSAGES))
    reply = Message("assistant", transcript.text_of(payload.get("last_assistant_message")))
    if tail and reply.text and not said:
        raise HookFailed("bad_input", "No message in the transcript has a shape that is known.")
    if all(message.role != "user" for message in said):
        said += islice((message for message in newest if message.role == "user"), 1)
    said.reverse()
    # The hook may run before the client has written the reply to the transcript.
    written = said and said[-1].role == "assistant" and reply.text.endswith(said[-1].text)
    return [*said, reply] if reply.text and not written else said


def _finished_turn(said: list[Message]) -> list[Payload]:
    """The last prompt and the final reply to it. Their refs make a second recording a duplicate."""
    asked = next((message for message in reversed(said) if message.role == "user"), None)
    if asked is None:
        return []
    ref = (asked.ref or f"{asked.at or ''}:{notes.mark(asked.text)}")[:200]
    refs = {asked: ref, said[-1]: f"{ref}:reply:{notes.mark(said[-1].text)}" if said[-1] is not asked else ref}
    return [{"role": each.role, "text": _ends(each.text), "ref": ref, "at": each.at} for each, ref in refs.items()]


def _conversation(options: Options, payload: Payload) -> str | None:
    id = payload.get("session_id")
    return f"{options.client}:{id}"[:256] if id and isinstance(id, str) else None


def _session(options: Options, payload: Payload) -> notes.Session | None:
    conversation = _conversation(options, payload)
    return notes.Session(options.data, conversation) if conversation else None


def _block(reply: Payload, field: str, frame: str) -> str:
    text = reply.get(field)
    if not isinstance(text, str) or (text.strip() and not frames.is_framed(text.strip(), frame)):
        raise HookFailed("unreachable", "What answers at the hook's address is not Orbitwell.")
    return frames.fitted(text.strip(), ROOM)


def _ends(text: str) -> str:
    """In a long paste, the person's own words are at the start or the end."""
    half = _TEXT_CHARACTERS // 2
    return text if len(text) <= _TEXT_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"
