"""Recording turns: masking them, telling which are new, and following a conversation from branch to branch."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from orbitwell_common.domain.clock import is_bare_date, read_time
from orbitwell_common.domain.ids import derived_id, new_id, turn_key
from orbitwell_common.domain.patches import shared_fields
from orbitwell_common.domain.records import Turn
from orbitwell_common.events import Event
from orbitwell_common.events.memories import BranchChosen, TurnRecorded
from orbitwell_common.messages.writes import START, RecordTurns
from orbitwell_common.runtime.foreground import paced
from orbitwell_common.text.masked import masked_texts
from orbitwell_common.text.moments import split_moments
from orbitwell_common.text.screen import Screen
from orbitwell_common.text.secrets import mask
from orbitwell_ingest.decisions import ERASED, PRIVATE, Stored, WriteOutcome
from orbitwell_ingest.state import IngestState, Item, ref_hash, turn_origin

# Two chats may open with the same words, but not go on so for this many turns.
_TELLING_TURNS = 4


@dataclass(frozen=True)
class TurnDraft:
    event: TurnRecorded
    follows: tuple[str, ...]
    """Keys, to choose the first known one from."""
    unmasked_key: str
    """What it is known by if it was stored with its secrets. It is only looked up."""


def is_erased(state: IngestState, key: str) -> bool:
    return bool(state.origins.erased(key)) and not state.same_as(key)


def erased_refs(state: IngestState, conversation_id: str, refs: Collection[str]) -> tuple[str, ...]:
    return tuple(ref for ref in refs if is_erased(state, turn_key(conversation_id, ref)))


def draft(request: RecordTurns, erased: Collection[str], now: datetime, zone: ZoneInfo) -> list[TurnDraft]:
    """A reply must not bring back an `erased` turn, which the caller may still hold."""
    drafts, screen, conversation = [], Screen(), request.conversation_id
    for index, new in enumerate(paced(request.turns) if request.embed == "later" else request.turns):
        at = None if new.at is None else read_time(new.at, zone, f"turns[{index}].at")
        if new.role == "user" and new.ref in erased:
            screen.withhold(new.text)
            text = mask(new.text)
        else:
            text = (screen.said if new.role == "user" else screen.replied)(new.text)
        # A stated time tells today's "good night" from yesterday's. A defaulted one would defeat a retry.
        key, unmasked_key = (
            turn_key(conversation, new.ref)
            if new.ref
            else derived_id("turn", conversation, request.start + index, new.role, words, at)
            for words in (text, new.text)
        )
        stated: dict[str, Any] = {"text": text, "at": at or now, "metadata": masked_texts(new.metadata)}
        stated = shared_fields(new, Turn) | stated | {"project": request.project}
        turn = Turn(id=new_id(), conversation_id=conversation, source=request.source, created=now, **stated)
        event = TurnRecorded(
            turn, split_moments(text), key, timed=not (new.at and is_bare_date(new.at)), bulk=request.embed == "later"
        )
        drafts.append(TurnDraft(event, tuple(turn_key(conversation, ref) for ref in new.follows), unmasked_key))
    return drafts


def record(state: IngestState, request: RecordTurns, drafts: Sequence[TurnDraft]) -> tuple[list[Event], Stored]:
    fresh: dict[str, TurnRecorded] = {}
    relinked: dict[str, str] = {}
    start = turn_key(request.conversation_id, START)
    late = request.heard and state.origins.erased_since(request.heard, derived_id(request.conversation_id))

    elsewhere = _under_another_name(state, request, drafts) if request.unnamed else {}

    def erased(key: str) -> bool:
        return not request.restore and key not in fresh and is_erased(state, key)

    def is_known(key: str) -> bool:
        return key == start or key in fresh or bool(state.same_as(key)) or erased(key)

    def keep(draft: TurnDraft) -> WriteOutcome:
        event, turn = draft.event, draft.event.turn
        follows = next(filter(is_known, draft.follows), None)
        if known := state.same_as(event.key) or state.same_as(draft.unmasked_key):
            if request.relink and follows and follows != known.follows:
                relinked[known.id] = follows
            return WriteOutcome(known.id, known.id != turn.id)
        if other := elsewhere.get(event.key):
            return other
        # A reply that repeats or answers something erased meanwhile goes with it, as it would have had it come first.
        answers_erased = turn.role == "assistant" and follows and erased(follows)
        if late or erased(event.key) or answers_erased or any(id in state.tombstones for id in turn.sources):
            return ERASED
        if not event.moments:
            return PRIVATE
        id = fresh.setdefault(event.key, replace(event, follows=follows)).turn.id
        return WriteOutcome(id, id != turn.id)

    stored = list(map(keep, drafts))
    moves = [BranchChosen((), (), tuple(relinked.items()))] if relinked else []
    return [*fresh.values(), *moves], stored


def _under_another_name(
    state: IngestState, request: RecordTurns, drafts: Sequence[TurnDraft]
) -> dict[str, WriteOutcome]:
    """By key, the turns that another conversation holds or has had erased. Their refs are hashes of what they say.

    One that states its time is known alone. Any other is known only in company: all of these, or all of that
    conversation, or several.
    """
    held: dict[str, list[Item]] = {}
    gone: set[str] = set()
    for key, ref in ((draft.event.key, ref_hash(draft.event.turn.ref)) for draft in drafts):
        if items := state.turns_with(ref):
            held[key] = items
        elif not request.restore and state.origins.erased(turn_origin(ref)):
            gone.add(key)
    whole = all(draft.event.key in held or draft.event.key in gone for draft in drafts)
    shared = Counter(item.conversation for items in held.values() for item in items)
    same = {place for place, count in shared.items() if whole or count + len(gone) >= _TELLING_TURNS}
    same |= {place for place in shared.keys() - same if shared[place] == state.size_of(place)}
    found: dict[str, WriteOutcome] = {}
    for draft, stated in zip(drafts, request.turns, strict=True):
        key, timed = draft.event.key, stated.at is not None and draft.event.timed
        if item := next((item for item in held.get(key, ()) if timed or item.conversation in same), None):
            found[key] = WriteOutcome(item.id, duplicate=True)
        elif key in gone and (timed or whole or same or len(gone) >= _TELLING_TURNS):
            found[key] = ERASED
    return found


def choose_branch(state: IngestState, id: str) -> tuple[list[Event], None]:
    """The conversation goes on from this turn, so whatever rivals a turn on the way to it has been left behind."""
    path: dict[str, Item] = {}
    turn = state.items.get(id)
    while turn and turn.id not in path:
        path[turn.id], turn = turn, state.same_as(turn.follows) if turn.follows else None
    rivals = (
        other for turn in path.values() for other in state.following(turn.follows or "") if other.role == turn.role
    )
    left: dict[str, None] = {}
    waiting = list(rivals)
    while waiting:
        if not ((turn := waiting.pop()).discarded or turn.id in path or turn.id in left):
            left[turn.id] = None
            waiting += state.following(turn.key)
    resumed = tuple(turn.id for turn in path.values() if turn.discarded)
    return [BranchChosen(tuple(left), resumed)] if left or resumed else [], None
