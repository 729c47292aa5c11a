"""Which faults there are, a seeded plan of them, and how each is caused and mended."""

import random
import shutil
import signal
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from benchmarks.cluster import BROKER, Cluster, Member, wait_until_ready
from benchmarks.network import Network
from orbitwell_common.messages.base import STORES
from orbitwell_instance.wiring import SERVICES

Harm = Literal["kill", "pause", "restart", "wipe", "join", "leave", "isolate", "split"]
"""To restart is to ask it to stop. To wipe is to kill a service and take its disk.

One that joins is a replica more, until its target leaves at the round's end; one that leaves is then replaced by a new
one. An isolated process runs on and reaches no other. A broker that is split off still reaches the services.
"""

LEADER, FOLLOWER, ALL_BROKERS = "the log's leader", "a follower", "all brokers"

# Those that every write passes through are hit more often.
_SERVICES = (*SERVICES, "ingest", "ingest", "recall", "gravity-updater")
_BROKERS = (LEADER,) * 6 + (FOLLOWER,) * 3 + (ALL_BROKERS,)
_HARMS: tuple[Harm, ...] = ("kill", "kill", "pause", "pause", "restart")
_WIPE: tuple[Harm, ...] = ("wipe",)


@dataclass(frozen=True)
class Fault:
    harm: Harm
    target: str
    replica: int = 0

    def __str__(self) -> str:
        return f"{self.harm} {self.target}" + (f"-{self.replica}" if self.target in SERVICES else "")


@dataclass(frozen=True)
class Round:
    """Faults that last together. The longer ones outlast a lease and an election."""

    faults: Sequence[Fault]
    seconds: float | None
    """None is for as long as it takes the other replicas to serve every client."""


def plan(seed: int, count: int, replicas: int, *, network: bool = True) -> list[Round]:
    """At least `count` faults. Every other round strikes the brokers too."""
    dice = random.Random(seed)
    rounds: list[Round] = []
    while sum(len(each.faults) for each in rounds) < count:
        victims = dict.fromkeys((dice.choice(_SERVICES), dice.randrange(replicas)) for _ in range(dice.randint(1, 2)))
        faults = [Fault(dice.choice(_harms(victim[0], network)), *victim) for victim in victims]
        if len(rounds) % 2 == 0:
            target = dice.choice(_BROKERS)
            faults.append(Fault(dice.choice(_harms(target, network)), target, dice.randrange(2)))
        seconds = dice.choice((0.3, 2.0, 5.0, 10.0))
        spared = replicas > max(Counter(service for service, _ in victims).values())
        outlasted = len(rounds) % 4 == 1 and spared
        rounds.append(Round(faults, None if outlasted else seconds))
    return rounds


def _harms(target: str, network: bool) -> list[Harm]:
    """The clients know the gateways, which therefore stay the same."""
    cuts: list[Harm] = ["isolate", "isolate" if target in SERVICES else "split"] if network else []
    moves: list[Harm] = ["join", "leave"] if target in STORES else []
    return [*_HARMS, *cuts, *moves, *_WIPE * (target in SERVICES)]


def victims(cluster: Cluster, fault: Fault, leader: Member) -> list[Member]:
    if fault.target == LEADER:
        return [leader]
    if fault.target == FOLLOWER:
        return [[broker for broker in cluster.brokers if broker is not leader][fault.replica]]
    return cluster.of(BROKER) if fault.target == ALL_BROKERS else [cluster.of(fault.target)[fault.replica]]


def strike(cluster: Cluster, member: Member, harm: Harm) -> Callable[[], object]:
    """Returns what mends it."""
    if harm in ("isolate", "split"):
        others = [*cluster.brokers, *(cluster.services if harm == "isolate" else ())]
        return Network.cut(member.host, (other.host for other in others if other is not member))
    if harm == "join":
        new = cluster.join(member.kind)

        def relieve() -> None:
            wait_until_ready([new])
            cluster.leave(member)

        return relieve
    if harm == "leave":
        cluster.leave(member)
        return partial(cluster.join, member.kind)
    if harm == "pause":
        member.send(signal.SIGSTOP)
        return lambda: member.send(signal.SIGCONT)
    member.end(signal.SIGTERM if harm == "restart" else signal.SIGKILL)
    if harm == "wipe":
        shutil.rmtree(member.folder)
    return member.start
