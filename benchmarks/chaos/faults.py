"""Which faults there are, a seeded plan of them, and how each is caused and mended."""

import random
import shutil
import signal
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from benchmarks.cluster import BROKER, Cluster, Member
from orbitwell_instance.wiring import SERVICES

Harm = Literal["kill", "pause", "restart", "wipe"]
"""To restart is to ask it to stop. To wipe is to kill a service and take its disk."""

LEADER, FOLLOWER, ALL_BROKERS = "the log's leader", "a follower", "all brokers"

# Those that every write passes through are hit more often.
_SERVICES = (*SERVICES, "ingest", "ingest", "recall", "gravity-updater")
_BROKERS = (LEADER,) * 6 + (FOLLOWER,) * 3 + (ALL_BROKERS,)
_HARMS: tuple[Harm, ...] = ("kill", "kill", "pause", "pause", "restart")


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


def plan(seed: int, count: int, replicas: int) -> list[Round]:
    """At least `count` faults. Every other round strikes the brokers too."""
    dice = random.Random(seed)
    rounds: list[Round] = []
    while sum(len(each.faults) for each in rounds) < count:
        victims = dict.fromkeys((dice.choice(_SERVICES), dice.randrange(replicas)) for _ in range(dice.randint(1, 2)))
        faults = [Fault(dice.choice((*_HARMS, "wipe")), *victim) for victim in victims]
        if len(rounds) % 2 == 0:
            faults.append(Fault(dice.choice(_HARMS), dice.choice(_BROKERS), dice.randrange(2)))
        seconds = dice.choice((0.3, 2.0, 5.0, 10.0))
        spared = replicas > max(Counter(service for service, _ in victims).values())
        outlasted = len(rounds) % 4 == 1 and spared
        rounds.append(Round(faults, None if outlasted else seconds))
    return rounds


def victims(cluster: Cluster, fault: Fault, leader: Member) -> list[Member]:
    if fault.target == LEADER:
        return [leader]
    if fault.target == FOLLOWER:
        return [[broker for broker in cluster.brokers if broker is not leader][fault.replica]]
    return cluster.of(BROKER) if fault.target == ALL_BROKERS else [cluster.of(fault.target)[fault.replica]]


def strike(member: Member, harm: Harm) -> Callable[[], None]:
    """Returns what mends it."""
    if harm == "pause":
        member.send(signal.SIGSTOP)
        return lambda: member.send(signal.SIGCONT)
    member.end(signal.SIGTERM if harm == "restart" else signal.SIGKILL)
    if harm == "wipe":
        shutil.rmtree(member.folder)
    return member.start
