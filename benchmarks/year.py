"""A simulated year of skewed use, through the real services in this process, with a clock that is moved by hand."""

import asyncio
import math
import random
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from benchmarks.corpora import Dialogue
from benchmarks.gate import off_topic_prompts
from benchmarks.retrieval import Figures
from orbitwell_common.events.field import FieldMoved
from orbitwell_common.log.reading import events_of
from orbitwell_common.messages import reads, writes
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.field import Feedback
from orbitwell_common.messages.upkeep import Settle
from orbitwell_common.runtime.host import Host
from orbitwell_common.settings import Settings
from orbitwell_instance import service_runner, wiring

RECALLS = 20_000
_FEEDBACK_SHARE = 0.1
_SPACE = "year"
_UNTOUCHED = {
    "The spare key to the boat shed hangs behind the barometer.": "Where does the spare key to the boat shed hang?",
    "My blood group is B negative.": "What is my blood group?",
    "祖母の旧姓は小鳥遊。": "祖母の旧姓は何？",
    "保险柜的密码是 8274。": "保险柜的密码是多少？",
}


class _Clock:
    def __init__(self) -> None:
        self.now = datetime(2026, 1, 1, tzinfo=UTC)

    def __call__(self) -> datetime:
        return self.now


async def _hits(host: Host, query: str) -> list[str]:
    return [hit.id for hit in (await host.bus.ask(_SPACE, reads.Recall(query=query, passive=True))).hits]


async def _commonest(host: Host, queries: Sequence[str]) -> int:
    return max(Counter([id for query in queries for id in await _hits(host, query)]).values())


async def _bounds(host: Host) -> Figures:
    """Over every state that any body was ever in. A value that is not finite makes its figure NaN."""
    seen: dict[str, list[float]] = {"mass": [], "sum of pulls": [], "temperature": [], "fatigue": [], "tie weight": []}
    async for _, envelope in events_of(host.log, "facts", _SPACE):
        if isinstance(moved := envelope.event, FieldMoved):
            seen["tie weight"] += [tie.weight for tie in moved.ties]
            for body in moved.bodies:
                seen["sum of pulls"].append(sum(abs(pull.displacement) for pull in body.pulls))
                for name in ("mass", "temperature", "fatigue"):
                    seen[name].append(getattr(body, name))
    return {f"greatest {name}": max(each) if math.isfinite(sum(each)) else math.nan for name, each in seen.items()}


async def _live(data: Path, file: Dialogue, unrelated: dict[str, list[str]]) -> Figures:
    clock, chance = _Clock(), random.Random(1)
    async with wiring.embedded_host(Settings(data=data), clock) as host, service_runner.running(host, STORES):
        ids: dict[str, str] = {}
        for name, turns in file.sessions.items():
            request = msgspec.convert({"conversation_id": name, "turns": turns}, writes.RecordTurns)
            written = (await host.bus.ask(_SPACE, request)).items
            ids |= {turn["ref"]: item.id for turn, item in zip(turns, written, strict=True)}
        untouched = {(await host.bus.ask(_SPACE, writes.Remember(text=text))).id: q for text, q in _UNTOUCHED.items()}
        before = {name: await _commonest(host, queries) for name, queries in unrelated.items()}

        by_rank = chance.sample(file.questions, len(file.questions))
        for question in chance.choices(by_rank, [1 / rank for rank in range(1, len(by_rank) + 1)], k=RECALLS):
            clock.now += timedelta(days=365) / RECALLS
            await host.bus.ask(_SPACE, reads.Recall(query=question.text))
            if chance.random() < _FEEDBACK_SHARE:
                used = tuple(ids[ref] for ref in sorted(question.evidence))
                await host.bus.ask(_SPACE, Feedback(query=question.text, used=used))
        for service in STORES:
            await host.bus.ask(_SPACE, Settle(), service)

        figures = await _bounds(host)
        for name, queries in unrelated.items():
            after = await _commonest(host, queries)
            figures[f"commonest hit of {len(queries)} {name}: {before[name]} times, then {after}"] = (
                after / before[name]
            )
        firsts = [(await _hits(host, question))[0] == id for id, question in untouched.items()]
        return figures | {f"share of {len(firsts)} untouched memories still first": sum(firsts) / len(firsts)}


def measure(data: Path, files: Sequence[Dialogue]) -> Figures:
    unrelated = {
        "off-topic prompts": off_topic_prompts(),
        "questions about other people": [question.text for file in files[1:] for question in file.questions],
    }
    data.mkdir()
    figures = asyncio.run(_live(data, files[0], {name: each for name, each in unrelated.items() if each}))
    return {f"After a year, {name}": figure for name, figure in figures.items()}
