"""What each hook does with its client's payload.

Each returns the context to add, which may be empty. None means that the instance was not asked, and so proves nothing.
"""

import time
from itertools import islice

from orbitwell_client.hooks import notes, opening, outbox, roots
from orbitwell_client.hooks.deadline import begin, within
from orbitwell_client.hooks.event import Event, Json
from orbitwell_client.hooks.instructions import instructions
from orbitwell_client.hooks.opening import Opening
from orbitwell_client.hooks.options import HookFailed, explained
from orbitwell_client.hooks.wire import ROOM, ask, block_of, knock
from orbitwell_speech import frames, spoken, transcript
from orbitwell_speech.parts import ends
from orbitwell_speech.transcript import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orbitwell_client.hooks.recording import Recording

# Someone waits for the prompt hook. The stop hook has to reach back past all the tool output of one turn.
_PROMPT_TAIL_BYTES, _STOP_TAIL_BYTES = 4 << 20, 32 << 20
_QUERY_CHARACTERS = 64_000
_EARLIER_MESSAGES = 400
# For sending what has waited, while someone waits for the hook. A session's start can take longer than a prompt.
_CATCH_UP_SECONDS, _OPENING_CATCH_UP_SECONDS = 1.5, 3


def prompt(event: Event) -> str | None:
    if not isinstance(submitted := event.payload.get("prompt"), str):
        raise HookFailed("bad_input", "The payload has no `prompt`.")
    said = spoken(submitted)
    asks = said and f"<{frames.MEMORY}>" not in submitted
    tail = transcript.read_tail(event.transcript_path, _PROMPT_TAIL_BYTES) if said else b""
    request = _request(event, said, tail) if asks else None
    if event.subagent:
        if request is None:
            return None
        return block_of(ask(event.options, "ambient", request | {"opening": False}), "block", frames.MEMORY)
    recording = _recording(event) if event.options.record else None
    if recording:
        recording.prompted(said, event.code_project)
    opened = _opening(event, tail) if asks else None
    opens = bool(opened and opened.owed)
    names = outbox.waiting(event.options, open_too=opens)
    moved = roots.has_moved(event)
    # It is written down while the instance works on its answer.
    kept = begin(lambda: _keep(event, said, has_transcript=bool(tail)))
    try:
        _catch_up(event, recording, names, opens=opens, moved=moved)
        return _recalled(event, request, opened) if request else None
    finally:
        _note_failure(event, kept(min(_CATCH_UP_SECONDS * _slowness(event), _time_left(event) / 2)))


def _keep(event: Event, said: str, *, has_transcript: bool) -> None:
    from orbitwell_client.hooks import learning

    unkept = learning.prompted(event, said) if said and learning.is_on(event) else None
    event.note()
    if unkept and not has_transcript:  # no later hook could find the rest of it
        unkept.send(event.options)


def _recalled(event: Event, request: Json, opened: Opening | None) -> str:
    handoff = _handoff(event, opened) if opened and opened.owed else ""
    reply = ask(event.options, "ambient", request | (opened.fields() if opened else {}))
    block = block_of(reply, "block", frames.MEMORY)
    if handoff:
        block = block and frames.fitted(block, max(ROOM - 2 - frames.length(handoff), ROOM // 2))
        block = f"{frames.fitted(handoff, ROOM - 2 - frames.length(block))}\n\n{block}".strip()
    if opened:
        opened.note(reply.get("cards"))
    if event.session and (waiting := event.session.waiting()):
        both = f"{block}\n\n{waiting}".strip()
        if frames.length(both) <= ROOM and event.session.take():
            return both
    return block


def _request(event: Event, said: str, tail: bytes) -> Json:
    options, payload = event.options, event.payload
    records = options.record and not event.subagent
    request: Json = {
        "prompt": ends(said, _QUERY_CHARACTERS),
        "history": _history(payload.get("history"), tail, said, options.history),
        "recently_surfaced": _surfaced(payload.get("recently_surfaced"), tail, options.novelty),
        "max_cards": options.max_cards,
        "max_tokens": options.max_tokens,
        "exclude_tags": options.exclude_tags,
        "exclude_conversation": event.conversation,
        "record": records,
        "acts": records and event.session is not None,
    }
    if event.project:
        request |= {
            "project": event.project,
            "personal": not event.is_code,
            "instructions": _instructions(event),
        }
    return request


def start(event: Event) -> str | None:
    if event.subagent:
        if not event.project:
            return None
        _catch_up(event, None, outbox.waiting(event.options, open_too=True), opens=True, moved=roots.has_moved(event))
        return _handoff(event, None)
    event.note()
    source, recording = event.payload.get("source"), _recording(event)
    # These come back with the handoff that they began with, and may have gone on without hooks.
    goes_on = source in ("resume", "fork")
    if recording and goes_on:
        recording.pause()
    tail = transcript.read_tail(event.transcript_path, _PROMPT_TAIL_BYTES)
    if event.session and not goes_on:
        opening.owe(event.session)
    opened = _opening(event, tail)
    # A transcript that is all in view and has no block is that of a session which began without memory.
    if (
        goes_on
        and opened
        and not opened.known
        and not (0 < len(tail) < _PROMPT_TAIL_BYTES and b"<orbitwell-" not in tail)
    ):
        opened.note(late=True)
    names = outbox.waiting(event.options, open_too=True)
    _catch_up(event, recording if event.options.record else None, names, opens=True, moved=roots.has_moved(event))
    if goes_on:
        knock(event.options)
        return None
    handoff = _handoff(event, opened)
    if opened and event.is_code:
        opened.note(late=source == "compact")
    elif event.session:
        event.session.drop_opening()  # the person's own comes with the first prompt
    return handoff


def _handoff(event: Event, opened: Opening | None) -> str:
    if not event.is_code and not event.subagent:
        return block_of(ask(event.options, "handoff"), "text", frames.HANDOFF)
    request: Json = {
        "project": event.project,
        "instructions": _instructions(event),
        "subagent": event.subagent,
    }
    reply = ask(event.options, "projects/open", request | {"exclude_tags": event.options.exclude_tags})
    handoff = block_of(reply, "text", frames.HANDOFF)
    if opened:
        opened.add(reply.get("facts"))
    return handoff


def stop(event: Event) -> str | None:
    from orbitwell_client.hooks import learning
    from orbitwell_client.hooks.candidates import suggest

    if event.subagent:
        return None
    options = event.options
    reply = Message("assistant", transcript.text_of(event.payload.get("last_assistant_message")))
    messages = _latest_messages(event, reply)
    recording = _recording(event)
    if not recording or not event.session:
        raise HookFailed("bad_input", "The payload has no `session_id`.")
    # All is noted before anything is sent, so that nothing is lost if the instance is down or slow.
    if options.record:
        recording.reply = reply
        recording.stopped(event.code_project)
    else:
        recording.pause()
    turn = learning.stopped(event, messages, reply) if learning.is_on(event) else None
    if roots.has_moved(event):
        roots.follow(event)
    names = [name for name in outbox.waiting(options, open_too=False) if not turn or not turn.file.endswith(name)]
    lessons = outbox.send(options, names) + (turn.settle(options) if turn else [])
    said = transcript.with_reply([message for message in messages if message.text], reply)
    asked = [turn and turn.said, options.record and recording.send(), suggest(event, event.session, said, lessons)]
    _catch_up(event, recording if options.record else None, _abandoned(event), opens=False)
    return "" if any(asked) else None


def _abandoned(event: Event) -> list[str]:
    """Turns that may never get a stop hook. Sending one that is still going on is harmless."""
    return [name for name in outbox.waiting(event.options, open_too=True) if name.endswith(notes.OPEN)]


def _catch_up(
    event: Event, recording: "Recording | None", names: list[str], *, opens: bool, moved: bool = False
) -> None:
    """Send what has waited, so that the hook's own context can have it.

    What does not get through in time waits for the next hook, and costs this one nothing of its output.
    """
    for_others = opens or event.options.hook == "stop"

    def send() -> None:
        if moved:
            roots.follow(event)
        outbox.send(event.options, names, None if event.options.hook == "stop" else event.conversation)
        if recording:
            recording.send()
            if for_others:
                recording.send_for_others()

    if moved or names or (recording and (recording.owes or for_others)):
        seconds = (_OPENING_CATCH_UP_SECONDS if opens else _CATCH_UP_SECONDS) * _slowness(event)
        _note_failure(event, within(min(seconds, _time_left(event) / 2), send))


def _slowness(event: Event) -> float:
    """A longer deadline than the default is for a slower machine."""
    return max(event.options.seconds / 6, 1)


def _time_left(event: Event) -> float:
    return event.options.deadline - time.monotonic()


def _note_failure(event: Event, outcome: object) -> None:
    """Of work beside the hook's own. That the instance is down or slow shows there, if it matters."""
    if isinstance(outcome, Exception) and explained(outcome)[0] not in ("unreachable", "too_slow"):
        notes.note_failure(event.options.data, event.options.client, event.options.hook, *explained(outcome))


def _opening(event: Event, tail: bytes) -> Opening | None:
    given = event.payload.get("compacted_at")
    compacted = given if isinstance(given, str) else transcript.compacted(tail)
    return Opening(event.session, compacted, event.code_project) if event.session else None


def _instructions(event: Event) -> str:
    return (
        instructions(event.place.root, str(event.payload["cwd"]), event.options.client)
        if event.place and event.place.is_code
        else ""
    )


def _history(given: object, tail: bytes, said: str, count: int) -> list[str]:
    if isinstance(given, list):
        prompts = (spoken(text) for text in reversed(given) if isinstance(text, str))
    else:
        prompts = (message.text for message in transcript.messages(tail, prompts_only=True))
    earlier: list[str] = []
    while len(earlier) < count and (text := next(prompts, None)) is not None:
        if text and (earlier or text != said):  # the client may have written this prompt down already
            earlier.insert(0, ends(text, _QUERY_CHARACTERS))
    return earlier


def _surfaced(given: object, tail: bytes, blocks: int) -> dict[str, int]:
    if isinstance(given, dict) and blocks:
        return {id: count for id, count in given.items() if type(count) is int and 0 < count < 10**6}
    return transcript.surfaced(tail, blocks)


def _latest_messages(event: Event, reply: Message) -> list[Message]:
    """Oldest first, with what the client wrote in the user's role."""
    if (given := event.given_messages()) is not None:
        return given[-_EARLIER_MESSAGES:]
    tail = transcript.read_tail(event.transcript_path, _STOP_TAIL_BYTES)
    messages = list(islice(transcript.written(tail), _EARLIER_MESSAGES))[::-1]
    if tail and reply.text and not messages:
        raise HookFailed("bad_input", "No message in the transcript has a shape that is known.")
    return messages


def _recording(event: Event) -> "Recording | None":
    from orbitwell_client.hooks.recording import Recording  # a prompt needs it only with --record

    if not event.conversation:
        return None
    return Recording.of(event.options, event.conversation, event.transcript_path, event.given_messages())
