"""What an erasure takes with it, what it offers to take, and what it leaves on record but no longer shows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.messages.erasing import Affected, ErasurePlan, FindEchoes, Reason
from orbitwell_common.messages.surveys import Peek
from orbitwell_common.runtime.node import Node
from orbitwell_ingest.state import IngestState, Item

_WITH_TURNS: tuple[Reason, ...] = ("told_in", "says_the_same")
_PEEKED_AT_ONCE = 200


@dataclass
class Plan:
    """Each id has its reason. Besides memories and turns there may be comments, proposals and the like."""

    goes: dict[str, Reason]
    offered: dict[str, Reason] = field(default_factory=dict)
    withheld: set[str] = field(default_factory=set)

    def spares(self, item: Item) -> bool:
        return item.id not in self.goes and guard_of(item) is not None

    def staying(self, state: IngestState, layer: str, *reasons: Reason) -> tuple[str, ...]:
        """Of the offered, in the order of the log."""
        items = (item for id, reason in self.offered.items() if reason in reasons and (item := state.items.get(id)))
        return tuple(item.id for item in sorted(items, key=lambda item: item.text_seq) if item.layer == layer)


def guard_of(item: Item) -> Reason | None:
    """Why it goes only if it is chosen, if so."""
    return "pinned" if item.pinned or item.protected or item.anchor else "confirmed" if item.confirmed else None


async def plan(
    node: Node[IngestState], space: str, named: Collection[str], *, with_turns: bool = False, also: Collection[str] = ()
) -> Plan:
    """What is chosen of the offered has echoes of its own, so the plan is made again with it."""
    chosen: dict[str, Reason] = dict.fromkeys(named, "named")
    while True:
        made = await _plan(node, space, chosen)
        more = {
            id: reason for id, reason in made.offered.items() if id in also or (with_turns and reason in _WITH_TURNS)
        }
        if not more:
            break
        # The turns of the thing itself, and not those that share another sentence with one of them.
        chosen, with_turns = chosen | more, False
    state = await node.view(space)
    if stray := [id for id in also if id not in made.goes and id not in state.tombstones]:
        raise Invalid(f"`also` names {stray[0]!r}, which this erasure does not offer. Nothing has been erased.")
    return made


async def _plan(node: Node[IngestState], space: str, chosen: Mapping[str, Reason]) -> Plan:
    state, made = await node.view(space), Plan(dict(chosen))
    _add_derived(state, made)
    # A reply says much besides what it repeats.
    telling = [id for id in made.goes if id in chosen or state.items[id].layer == "memory"]
    request = FindEchoes(tuple(telling), tuple(state.told_in(made.goes)))
    echoes = await node.host.bus.ask(space, request)

    state = await node.view(space)
    found = {id: reason for id, reason in echoes.found.items() if id not in made.goes}
    # Tidying a proposal away destroys no turn.
    if any(id in state.items for id in chosen):
        made.goes |= {id: reason for id, reason in found.items() if reason == "repeats_it"}
    _add_derived(state, made)
    made.offered = {id: reason for id, reason in found.items() if id in state.items and id not in made.goes}
    spared = (item for id in made.goes for item in state.derived(id) if item.id not in made.goes)
    made.offered |= {item.id: guard for item in spared if (guard := guard_of(item))}
    quoting = {*found, *echoes.answers, *state.sources_of(made.goes)} - made.goes.keys()
    made.withheld = {id for id in quoting if id not in state.items or state.items[id].layer == "turn"}
    return made


def _add_derived(state: IngestState, made: Plan) -> None:
    for id in sorted(state.with_derived(made.goes, made.spares) - made.goes.keys()):
        made.goes[id] = "drawn_from_it" if state.items[id].layer == "memory" else "repeats_it"


async def shown(node: Node[IngestState], space: str, made: Plan) -> ErasurePlan:
    state = await node.view(space)
    items = [item for id in (*made.goes, *made.offered) if (item := state.items.get(id))]
    items.sort(key=lambda item: item.text_seq)
    affected = []
    for start in range(0, len(items), _PEEKED_AT_ONCE):
        some = items[start : start + _PEEKED_AT_ONCE]
        peeked = await node.host.bus.ask(space, Peek(tuple(item.id for item in some)))
        for item in (item for item in some if item.id in peeked):
            reason, seen = made.goes.get(item.id) or made.offered[item.id], peeked[item.id]
            affected.append(
                Affected(id=item.id, layer=item.layer, role=item.role, text=seen.text, at=seen.at, reason=reason)
            )
    goes = tuple(each for each in affected if each.id in made.goes)
    return ErasurePlan(goes, tuple(each for each in affected if each.id not in made.goes))
