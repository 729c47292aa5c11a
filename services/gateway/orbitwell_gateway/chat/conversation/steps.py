"""What is kept of each round, so that any replica can tell which round a turn in a history was. It holds no text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.ids import derived_id
from orbitwell_common.kv.port import KeyValue
from orbitwell_gateway.chat.conversation.history import History, UserTurn
from orbitwell_gateway.chat.conversation.records import Keys, Records

STEP, POINTER, PACK = "step", "pointer", "pack"

_CACHED_PACKS = 64
# After this many turns in a row that never came through the gateway, earlier ones are not looked for.
_STRANGERS = 6
# How far back to follow a history that the provider holds.
_HELD_STEPS = 500


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One attempt at answering a user turn. It only gains its `answer` and its `reply`."""

    id: str
    parent: str | None = None
    """The step before it in its history."""
    said: str
    conversation: str
    turn: str
    """The `ref` of the user's turn, which attempts at the same turn share."""
    round: int
    at: datetime
    again: bool = False
    injection: str | None = None
    """The key of what was added to it."""
    cards: tuple[str, ...] = ()
    opened: tuple[str, ...] = ()
    """Those of its cards that are an opening, and the facts that they quote."""
    sources: tuple[str, ...] = ()
    memories_only: bool = False
    """What was added quotes memories and nothing else."""
    unpacked: bool = False
    recorded: bool | None = None
    """Whether its turn was sent to be stored. Older versions did not say, and stored it only with a whole reply."""
    tainted: bool = False
    """Its history held a secret or something private."""
    reach: int = 0
    """The earliest round that its history held."""
    answer: str | None = None
    """The mark of the first answer, which may be a call."""
    reply: str | None = None
    """The mark of the reply that ended the round."""
    withdrawn: bool = False
    """It has been packed, and blocks that the model saw are gone."""


class Pack(Struct, frozen=True):
    """Old steps of one conversation, and the pointers that led to them."""

    steps: tuple[Step, ...]
    pointers: dict[str, str]


def pack_name(conversation: str, number: int) -> str:
    return derived_id(conversation, number)


def pointer_into_pack(step: Step) -> str:
    """The value of a pointer whose step may be packed."""
    return f"{step.id} {step.conversation}"


@dataclass(frozen=True)
class Lineage:
    """What is known of a history."""

    by_index: dict[int, Step] = field(default_factory=dict)
    """The steps of its earlier turns, by each turn's place among the request's items."""
    held: list[Step] = field(default_factory=list)
    """The steps before those, in the part of the history that the provider keeps."""
    attempt: Step | None = None
    """The latest attempt at this same history, unless it opened a conversation that has since gone on."""
    rounds: int = 0
    """How many rounds the session has completed, if the client named one."""
    altered: bool = False
    """The last earlier turn is shown with a reply that never came whole: it was cut short, or has been edited."""
    reply: str | None = None
    """The mark of the reply that did come to that turn, if the history does not show it."""
    displaced: Step | None = None
    """The step that this same history has led to until now."""

    @property
    def steps(self) -> list[Step]:
        return [*self.held, *(self.by_index[index] for index in sorted(self.by_index))]


class Steps:
    """What it notes is returned as keys, for the caller to store."""

    def __init__(self, kv: KeyValue) -> None:
        self.steps = Records(kv, STEP, Step)
        self.pointers = Records(kv, POINTER, str, changing=True)
        self.packs = Records(kv, PACK, Pack, cached=_CACHED_PACKS)

    async def trace(
        self, space: str, session: str | None, history: History, held: str | None, *, offline: bool = False
    ) -> Lineage:
        """Each step names the one before it, so a conversation that this replica has seen costs one look-up.

        `offline`, it goes by what this replica remembers.
        """
        earlier, known = history.earlier, _Lookups(self, space, session, offline=offline)
        last = earlier[-1] if earlier else None
        pair = last.paired_with(last.reply.mark) if last and last.reply else None
        extra = [history.current.chain if history.current else None, session and "latest", held and _held(held), pair]
        # Of a packed conversation, only the first round and the last have pointers of their own.
        start = earlier[0].known_as if earlier else []
        await known.fetch([*start, *filter(None, extra), *(last.known_as if last else ())])
        by_index = await _walk(earlier, known)
        attempt = displaced = await known.answered(known.first([history.current.chain])) if history.current else None
        if attempt and attempt.parent is None:
            attempt = None if await known.value(_followed(attempt)) else attempt
        latest = await known.step(known.first(["latest"]))
        before: list[Step] = []
        id = known.first([_held(held)]) if held else None
        while len(before) < _HELD_STEPS and (step := await known.step(id)):
            before.insert(0, step)
            id = step.parent
        parent = by_index.get(last.index) if last else before[-1] if before else None
        altered = bool(parent and pair and not known.first([pair]))
        reply = await known.reply(parent) if parent and (altered or not last) else None
        return Lineage(by_index, before, attempt, latest.round if latest else 0, altered, reply, displaced)

    def begin(self, space: str, session: str | None, step: Step, turn: UserTurn, lineage: Lineage) -> Keys:
        """Whatever becomes of the call: a client tries again after an error, and keeps a reply that it cut short."""
        opened = [_followed(parent) for parent in lineage.steps[-1:] if parent.parent is None]
        pointers = dict.fromkeys([*turn.names(None), *opened], step.id)
        if (displaced := lineage.displaced) and displaced.answer:
            pointers[turn.answered_with(displaced.answer)] = pointer_into_pack(displaced)
        return self.steps.note(space, {step.id: step}) | self._point(space, session, pointers)

    def complete(self, space: str, session: str | None, step: Step, turn: UserTurn) -> Keys:
        """The first answer to a new turn has come, and the step has its mark."""
        names = [turn.paired_with(step.answer or ""), *(["latest"] if session else [])]
        return self.steps.note(space, {step.id: step}) | self._point(space, session, dict.fromkeys(names, step.id))

    def conclude(self, space: str, session: str | None, step: Step, turn: UserTurn, reply: str) -> Keys:
        """The reply that ends the round has come whole."""
        step = replace(step, answer=step.answer or (turn.answers[0].mark if turn.answers else reply), reply=reply)
        pointers = {turn.paired_with(reply): step.id}
        return self.steps.note(space, {step.id: step}) | self._point(space, session, pointers)

    def hold(self, space: str, session: str | None, step: Step, ids: Iterable[str]) -> Keys:
        """Note the ids under which the provider keeps the history up to this step."""
        return self._point(space, session, dict.fromkeys(map(_held, ids), step.id))

    def forget(self, space: str) -> None:
        self.pointers.forget(space)
        self.packs.forget(space)

    def _point(self, space: str, session: str | None, pointers: Mapping[str, str]) -> Keys:
        return self.pointers.note(space, {derived_id(session, name): value for name, value in pointers.items()})


class _Lookups:
    """Those of one request. A pointer leads from a name to the id of a step."""

    def __init__(self, records: Steps, space: str, session: str | None, *, offline: bool) -> None:
        self._records, self._space, self._session, self._offline = records, space, session, offline
        self._values: dict[str, str | None] = {}
        self._conversation: str | None = None
        self._unpacked: set[str] = set()
        self._packed_steps: dict[str, Step] = {}
        self._packed_pointers: dict[str, str] = {}

    async def step(self, id: str | None) -> Step | None:
        if not id:
            return None
        step = self._packed_steps.get(id)
        step = step or (await self._records.steps.get(self._space, [id], offline=self._offline)).get(id)
        if step is None and self._conversation:  # the step before one that was found
            await self._unpack(self._conversation)
        if step := step or self._packed_steps.get(id):
            self._conversation = step.conversation
        return step

    async def answered(self, id: str | None) -> Step | None:
        """With its answer, which another replica may have noted since this one read it."""
        step = await self.step(id)
        return await self._stored(step) if step and not step.answer else step

    async def reply(self, step: Step) -> str | None:
        """Earlier versions kept it under a pointer."""
        return (await self._stored(step)).reply or step.reply or await self.value(f"replied {step.id}")

    async def _stored(self, step: Step) -> Step:
        return step if self._offline else (await self._records.steps.stored(self._space, [step.id])).get(step.id, step)

    async def step_of(self, turn: UserTurn) -> Step | None:
        """The latest attempt at this very history is the surest, if it had this answer."""
        likely, attempt = self.first(turn.known_as), self.first([turn.chain])
        step = await self.answered(attempt) if attempt != likely else None
        return step if step and step.answer == turn.answers[0].mark else await self.step(likely)

    async def fetch(self, names: Iterable[str]) -> None:
        scoped = {name: derived_id(self._session, name) for name in names}
        stored = await self._records.pointers.get(self._space, scoped.values(), offline=self._offline)
        for name, key in scoped.items():
            id, _, conversation = stored.get(key, "").partition(" ")
            self._values[name] = id or None
            if conversation:
                await self._unpack(conversation)

    async def _unpack(self, conversation: str) -> None:
        for number in () if conversation in self._unpacked else count():
            name = pack_name(conversation, number)
            if not (pack := (await self._records.packs.get(self._space, [name], offline=self._offline)).get(name)):
                break
            self._packed_steps |= {step.id: step for step in pack.steps}
            self._packed_pointers |= pack.pointers
        self._unpacked.add(conversation)

    async def value(self, name: str) -> str | None:
        await self.fetch([name])
        return self.first([name])

    def has(self, names: Iterable[str]) -> bool:
        return all(name in self._values for name in names)

    def first(self, names: Iterable[str]) -> str | None:
        found = (self._values.get(name) or self._packed_pointers.get(derived_id(self._session, name)) for name in names)
        return next(filter(None, found), None)


async def _walk(turns: Sequence[UserTurn], known: _Lookups) -> dict[int, Step]:
    found: dict[int, Step] = {}
    expected, strangers = None, 0
    for position in reversed(range(len(turns))):
        turn, step = turns[position], await known.step(expected)
        if step is None or step.said != turn.said:
            if not known.has(turn.known_as):
                batch = turns[max(0, position + 1 - _STRANGERS + strangers) : position + 1]
                await known.fetch([name for each in batch for name in each.known_as])
            step = await known.step_of(turn)
        if step:
            found[turn.index], expected, strangers = step, step.parent, 0
        elif (strangers := strangers + 1) == _STRANGERS:
            break
    return found


def _followed(step: Step) -> str:
    return f"followed {step.turn}"


def _held(id: str) -> str:
    return f"held {id}"
