"""Providers' usage is added up across processes and restarts, and nothing is counted twice."""

import asyncio
from datetime import UTC, datetime

from orbitwell_common.runtime.roster import Replica
from orbitwell_common.telemetry.readings import Reading
from orbitwell_common.telemetry.vitals import Report
from orbitwell_gateway.admin.usage import Use, tally


def process(id, started, calls):
    def reading(name, value, **labels):
        return Reading(f"orbitwell_{name}", "", "counter", [(f"orbitwell_{name}_total", labels, value)])

    readings = [
        reading("provider_calls", calls, upstream="main", outcome="completed"),
        reading("provider_tokens", 100 * calls, upstream="main", kind="prompt"),
    ]
    return Replica("gateway", id, Report("gateway", started, {}, readings))


async def test_each_call_is_counted_once_whoever_adds_it_and_in_whatever_order(host):
    both = [process("a", 1000.0, 3), process("b", 2000.0, 2)]
    await asyncio.gather(tally(host, both), tally(host, both))
    await tally(host, [process("a", 1000.0, 1), Replica("gateway", "b", None)])  # an earlier reading, which came late
    usage = await tally(host, [process("a", 1000.0, 4), process("b", 3000.0, 1)])  # b has started again
    assert usage.total == Use({"main": {"completed": 7}}, {"main": {"prompt": 700}})
    assert usage.since == datetime.fromtimestamp(1000, UTC)
