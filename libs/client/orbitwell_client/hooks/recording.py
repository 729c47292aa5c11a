"""Recording a session's turns. They wait in the client's transcript, and `DATA/hooks/recording` has only their refs."""

import json
import os
import time
from collections.abc import Iterable

from orbitwell_client.errors import RequestFailed
from orbitwell_client.hooks import notes
from orbitwell_client.hooks.options import Options
from orbitwell_client.hooks.wire import as_time, ask, items_of
from orbitwell_speech import transcript
from orbitwell_speech.parts import named_parts
from orbitwell_speech.refs import Round, rounds, short_mark
from orbitwell_speech.transcript import Message

Json = dict[str, object]

# More of a transcript is read only while a prompt that is needed is not in view.
_TAIL_BYTES = (4 << 20, 32 << 20, 1 << 30)
# The prompts that go with a reply, so that the instance can mask what it repeats of them.
_RECENT_PROMPTS = 20
# Twice this, escaped, stays within the limit of one request.
_REQUEST_CHARACTERS, _REQUEST_TURNS = 500_000, 400
_REFUSALS = ("invalid", "malformed", "too_large")


class Progress:
    """How far a session has been recorded.

    The prompts `after` that ref have not been seen; it is empty for all of them, and None while recording is off.
    `expected` is a short mark of a prompt that a hook has heard, at `time`, before the client wrote it down.
    `owed` prompts have yet to reach the instance, and `recent` ones have. Each has the time when it was heard.
    `project` is that of the last prompt, and `projects` has that of each one that is owed.
    """

    def __init__(self, file: str) -> None:
        self.file = file
        try:
            kept = dict(json.loads(notes.read(file) or "{}"))
        except (ValueError, TypeError):
            kept = {}
        self.conversation: str = kept.get("conversation", "")
        self.space: str = kept.get("space", "")
        self.path: str | None = kept.get("path")
        self.after: str | None = kept.get("after")
        self.expected: str | None = kept.get("expected")
        self.time: float = kept.get("time", 0.0)
        self.owed: dict[str, float] = kept.get("owed", {})
        self.recent: dict[str, float] = kept.get("recent", {})
        self.project: str | None = kept.get("project")
        self.projects: dict[str, str | None] = kept.get("projects", {})

    def save(self) -> None:
        notes.replace(self.file, json.dumps({name: value for name, value in vars(self).items() if name != "file"}))


class Recording:
    """`given` has the messages of a payload that brings its own, and `reply` one that may not be written down yet."""

    def __init__(self, options: Options, progress: Progress, given: list[Message] | None = None) -> None:
        self._options = options
        self._progress = progress
        self._given = given
        self._now = time.time()
        self._rounds: list[Round] = []
        self.reply: Message | None = None

    @classmethod
    def of(cls, options: Options, conversation: str, path: object, given: list[Message] | None) -> "Recording":
        progress = Progress(os.path.join(_folder(options), notes.file_name(f"{conversation} {options.space}")))
        progress.conversation, progress.space = conversation, options.space
        if given is None and isinstance(path, str) and path and "\0" not in path:
            progress.path = os.path.abspath(os.path.expanduser(path))
        return cls(options, progress, given)

    @property
    def owes(self) -> bool:
        return bool(self._progress.owed)

    def prompted(self, said: str, project: str | None) -> None:
        """Recording begins with this prompt if it has not yet. Those since the last hook were interrupted."""
        progress = self._progress
        if progress.path is None and self._given is None:
            return
        self._read()
        before = self._rounds
        if before and before[-1].prompt.text == said and not before[-1].replies and before[-1].ref != progress.after:
            before = before[:-1]  # the client has written this prompt down already
        self._owe(self._unseen(before) or (), progress.time)
        progress.project = project
        self._note(before[-1].ref if before else "", short_mark(said))

    def stopped(self, project: str | None) -> None:
        progress = self._progress
        progress.project = project
        self._read(least=_RECENT_PROMPTS)
        unseen = self._unseen(self._rounds)
        self._owe(_last_turn(self._rounds) if unseen is None else unseen, self._now)
        if self._rounds:
            # The agent also answers what is no prompt, such as a teammate's message.
            if (last := self._rounds[-1].ref) in progress.recent:
                self._owe(self._rounds[-1:], progress.recent[last])
            self._note(last, None)

    def pause(self) -> None:
        """What is said from the last hook until the next recording one is not recorded. What is owed stays so."""
        if self._progress.after is not None:
            self._find_expected()
            self._note(None, None)

    def _find_expected(self) -> None:
        """The last prompt of a session that ended with no stop hook, and those typed while the agent worked on it."""
        progress = self._progress
        if progress.expected:
            self._read()
            unseen = self._unseen(self._rounds) or []
            if unseen and short_mark(unseen[0].prompt.text) == progress.expected:
                queued = next((at for at, each in enumerate(unseen) if at and not each.prompt.queued), len(unseen))
                self._owe(unseen[:queued], progress.time)
                progress.expected = None

    def _unseen(self, some: list[Round]) -> list[Round] | None:
        """None if recording has not begun, or the transcript no longer shows where it stood."""
        if (after := self._progress.after) == "":
            # A forked session's file may appear only with its first prompt, and has the parent's before that.
            marks = [short_mark(each.prompt.text) for each in some]
            return some[marks.index(first) :] if (first := self._progress.expected) in marks else _last_turn(some)
        return next((some[at + 1 :] for at, each in enumerate(some) if each.ref == after), None)

    def _owe(self, some: Iterable[Round], heard: float) -> None:
        progress = self._progress
        progress.owed = {each.ref: heard for each in some} | progress.owed
        progress.projects = {ref: progress.projects.get(ref, progress.project) for ref in progress.owed}

    def _note(self, after: str | None, expected: str | None) -> None:
        self._progress.after, self._progress.expected, self._progress.time = after, expected, self._now
        self._progress.save()

    def _read(self, least: int = 1) -> None:
        progress = self._progress
        if self._given is not None:
            self._rounds = rounds(self._with_reply(self._given), whole=True)
            return
        size = os.path.getsize(progress.path) if progress.path and os.path.isfile(progress.path) else 0
        needed = {*progress.owed, *filter(None, [progress.after])}
        for room in _TAIL_BYTES:
            messages = list(transcript.written(transcript.read_tail(progress.path, room)))[::-1]
            self._rounds = rounds(self._with_reply(messages), whole=size <= room)
            enough = len(self._rounds) >= (least if room == _TAIL_BYTES[0] else 1) and progress.after != ""
            if size <= room or (enough and needed <= {each.ref for each in self._rounds}):
                return

    def _with_reply(self, messages: list[Message]) -> list[Message]:
        return transcript.with_reply(messages, self.reply) if self.reply else messages

    def send(self) -> bool:
        """All that is owed, oldest first. True if anything was. A turn that is refused holds up no other."""
        owed, refusal = self._progress.owed, None
        if not owed:
            return False
        if not self._rounds:
            self._read(least=_RECENT_PROMPTS)
        for each in self._rounds:
            if each.ref in owed:
                try:
                    self._send(each, owed[each.ref])
                except RequestFailed as error:
                    if error.code not in _REFUSALS:
                        raise
                    refusal = error
                    self._settle([each.ref], {})
        # Those that are left have gone from the transcript.
        if self._rounds or (self._progress.path and not os.path.exists(self._progress.path)):
            self._settle(list(owed), {})
        if refusal:
            raise refusal
        return True

    def _send(self, sent: Round, heard: float) -> None:
        project = self._progress.projects.get(sent.ref)
        earlier = self._earlier(sent, project) if sent.replies else []
        turns = [turn for ref, message in [(sent.ref, sent.prompt), *sent.replies] for turn in _turns(ref, message)]
        while turns:
            batch = _fitting(turns)
            self._post([*earlier, *batch], None if heard == self._now else heard, project)
            del turns[: len(batch)]
            earlier = _fitting([*earlier, *(turn for turn in batch if turn["role"] == "user")][::-1])[::-1]
        self._settle([sent.ref], {sent.ref: heard})

    def _earlier(self, sent: Round, project: str | None) -> list[Json]:
        """Only recorded prompts. Sent with a new turn they would outlive an erased space, so they are tried first."""
        recent = self._progress.recent
        before = (each for each in self._rounds[: self._rounds.index(sent)] if each.ref in recent)
        turns = _fitting([turn for each in before for turn in _turns(each.ref, each.prompt)][::-1])[::-1]
        causes = [item.get("left_out") for item in self._post(turns, min(recent.values()), project)] if turns else []
        if "erased" not in causes or None in causes:
            return turns
        self._settle(list(recent), {}, of="recent")
        return [turn for turn, cause in zip(turns, causes, strict=False) if cause == "private"]

    def _post(self, turns: list[Json], heard: float | None, project: str | None) -> list[Json]:
        conversation = self._progress.conversation
        request: Json = {"conversation_id": conversation, "turns": turns, "source": conversation.partition(":")[0]}
        if heard:
            request["heard"] = as_time(heard)
        if project:
            request["project"] = project
        return items_of(ask(self._options, "turns", request))

    def _settle(self, refs: list[str], recorded: dict[str, float], of: str = "owed") -> None:
        """The file is read again, since another hook may have moved on while the instance answered."""
        for progress in (self._progress, latest := Progress(self._progress.file)):
            setattr(progress, of, {ref: heard for ref, heard in getattr(progress, of).items() if ref not in refs})
            progress.recent = dict(list((progress.recent | recorded).items())[-_RECENT_PROMPTS:])
        latest.save()

    def send_for_others(self) -> None:
        """A session that ended on an interrupted prompt, or while the instance was down, runs no further hook."""
        folder = _folder(self._options)
        for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
            progress = Progress(os.path.join(folder, name))
            if progress.file == self._progress.file or "." in name:
                continue
            if not progress.owed and progress.time < self._now - notes.KEPT_SECONDS:
                notes.take(progress.file)
            elif progress.path and progress.space == self._options.space and (progress.owed or progress.expected):
                Recording(self._options, progress)._send_unattended()

    def _send_unattended(self) -> None:
        progress, stopped = self._progress, set(self._progress.owed)
        self._find_expected()
        if progress.owed.keys() != stopped and Progress(progress.file).time == progress.time:
            progress.save()
        for each in self._rounds[-1:]:
            if each.ref not in stopped:
                each.replies.clear()  # its agent may still be at work
        self.send()


def _folder(options: Options) -> str:
    return os.path.join(notes.folder(options.data), "recording")


def _last_turn(some: list[Round]) -> list[Round]:
    """The prompts since the last that was answered."""
    start = len(some) - 1
    while start > 0 and not some[start - 1].replies:
        start -= 1
    return some[start:]


def _turns(ref: str, message: Message) -> list[Json]:
    parts = named_parts(message.text, ref)
    return [{"role": message.role, "text": text, "ref": name, "at": message.at} for text, name in parts]


def _fitting(turns: list[Json]) -> list[Json]:
    """As many from the start as one request has room for."""
    room = _REQUEST_CHARACTERS
    for count, turn in enumerate(turns):
        if (room := room - len(str(turn["text"]))) < 0 or count == _REQUEST_TURNS:
            return turns[:count]
    return turns[:]
