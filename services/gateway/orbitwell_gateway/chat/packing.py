"""Letting go of the rounds that no client has sent for a long time.

Their blocks and what was noted of their reasoning go for good. Which turns they were is still needed, in case the chat
goes on after all: to record none twice, and to keep out what has been erased. That is packed into one record.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import count
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from orbitwell_common.kv.port import KeyValue
from orbitwell_gateway.chat.conversation.steps import PACK, POINTER, STEP, Pack, Step, pack_name, pointer_into_pack
from orbitwell_gateway.chat.reasoning import THOUGHT, Thought

T = TypeVar("T")

_READ_AT_ONCE = 256
# A broker's message holds 1 MB, and a packed step with its pointers takes less than 1 kB.
_STEPS_IN_A_PACK = 500


async def pack_rounds(kv: KeyValue, prefix: str, before: datetime) -> None:
    """Of the space whose keys have this prefix. Steps go last, so that the next call finishes one that is cut short."""
    # A step is read after its pointers, and so is not taken for missing because it came between the two.
    pointers, thoughts = await _all(kv, f"{prefix}.{POINTER}", str), await _all(kv, f"{prefix}.{THOUGHT}", Thought)
    steps = await _all(kv, f"{prefix}.{STEP}", Step)
    names_of: defaultdict[str, list[str]] = defaultdict(list)
    for name, value in pointers.items():
        names_of[value.partition(" ")[0]].append(name)
    going: list[Step] = []
    ways_in: dict[str, Step] = {}
    for old in _out_of_use(list(steps.values()), before):
        await _pack(kv, prefix, old, names_of)
        going += old
        ends = (step for step in old if step.parent is None or step.round == old[-1].round)
        ways_in |= {name: step for step in ends for name in names_of[step.id]}
    for name, step in ways_in.items():
        entry = await kv.get(key := f"{prefix}.{POINTER}.{name}")
        if entry and msgspec.json.decode(entry.value) == pointers[name]:
            await kv.swap(key, msgspec.json.encode(pointer_into_pack(step)), entry.revision)
    if blocks := [step.injection for step in going if step.injection]:
        await kv.destroy(blocks)
    staying = steps.keys() - {step.id for step in going}
    packed = {name for step in going for name in names_of[step.id]}
    astray = {name for name, value in pointers.items() if " " not in value and value not in steps}
    stale = [name for name, each in thoughts.items() if each.step not in staying and (each.at or before) <= before]
    await kv.delete_many([f"{prefix}.{THOUGHT}.{name}" for name in stale])
    await kv.delete_many([f"{prefix}.{POINTER}.{name}" for name in (packed | astray) - ways_in.keys()])
    await kv.delete_many([f"{prefix}.{STEP}.{step.id}" for step in going])


def _out_of_use(steps: Sequence[Step], before: datetime) -> Iterator[list[Step]]:
    """For each conversation, in order, the old steps that no recent history has reached back to."""
    conversations: defaultdict[str, list[Step]] = defaultdict(list)
    for step in sorted(steps, key=lambda step: (step.round, step.at, step.id)):
        conversations[step.conversation].append(step)
    for own in conversations.values():
        reach = min((step.reach for step in own if step.at >= before), default=own[-1].round + 1)
        if old := [step for step in own if step.at < before and step.round < reach]:
            yield old


async def _pack(kv: KeyValue, prefix: str, steps: Sequence[Step], names_of: Mapping[str, list[str]]) -> None:
    """A pack never changes. Each takes its conversation's first free number, so two replicas may do this at once."""
    withdrawn, numbers = any(step.injection or step.withdrawn for step in steps), count()
    for start in range(0, len(steps), _STEPS_IN_A_PACK):
        part = steps[start : start + _STEPS_IN_A_PACK]
        pack = Pack(
            tuple(replace(step, injection=None, opened=(), sources=(), withdrawn=withdrawn) for step in part),
            {name: step.id for step in part for name in names_of[step.id]},
        )
        value = msgspec.json.encode(pack)
        while not await kv.swap(f"{prefix}.{PACK}.{pack_name(steps[0].conversation, next(numbers))}", value, None):
            pass


async def _all(kv: KeyValue, prefix: str, kind: type[T]) -> dict[str, T]:
    keys, found = await kv.keys(prefix), {}
    for start in range(0, len(keys), _READ_AT_ONCE):
        for key, value in (await kv.get_many(keys[start : start + _READ_AT_ONCE])).items():
            found[key.removeprefix(f"{prefix}.")] = msgspec.json.decode(value, type=kind)
    return found
