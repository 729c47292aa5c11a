"""Which replicas of a service own each partition, and which of them answer for it now.

Every replica works this out by itself from the leases. Two may briefly disagree, and a paused one may be wrong for
long; the log's fence makes that safe.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import product

from msgspec import Struct

from orbitwell_common.domain.ids import PARTITIONS, derived_id

ALL = frozenset(range(PARTITIONS))

# Unbounded, the busiest of four replicas would own up to 26 of 64 copies. With no slack, a join moves a few more.
_SLACK = 1.05

Deal = dict[int, list[str]]


class Lease(Struct, frozen=True):
    until: datetime
    ready: frozenset[int] = frozenset()
    """The partitions that it holds, and keeps up with."""
    leaving: bool = False


@lru_cache(maxsize=32)
def deal(replicas: frozenset[str], copies: int) -> Deal:
    """By rendezvous hashing, with a bound on each replica's share. One that joins or leaves moves little else."""
    copies = min(copies, len(replicas))
    owners: Deal = {partition: [] for partition in ALL}
    shares = Counter[str]()
    pairs = sorted(product(ALL, replicas), key=lambda pair: derived_id(*pair))
    # The last few partitions may find that all who have room own them already.
    for most in (math.ceil(_SLACK * PARTITIONS * copies / max(len(replicas), 1)), PARTITIONS):
        for partition, replica in pairs:
            if len(owners[partition]) < copies and replica not in owners[partition] and shares[replica] < most:
                owners[partition].append(replica)
                shares[replica] += 1
    return owners


@dataclass(frozen=True)
class Ownership:
    live: Mapping[str, Lease]
    owners: Deal

    @classmethod
    def of(
        cls, leases: Mapping[str, Lease], now: datetime, copies: int, everywhere: Collection[int] = ()
    ) -> "Ownership":
        """A replica whose lease has ended, and is still listed, keeps its share while another copy of it is left.

        A restart therefore moves nothing. Every replica owns the partitions in `everywhere`.
        """
        live = {name: lease for name, lease in leases.items() if lease.until > now}
        staying = frozenset([name for name, lease in live.items() if not lease.leaving] or live)
        usual, meanwhile = deal(frozenset(leases), copies), deal(staying, copies)
        owners = {each: [name for name in usual[each] if name in staying] or meanwhile[each] for each in ALL}
        return cls(live, owners | {each: [*dict.fromkeys([*owners[each], *sorted(staying)])] for each in everywhere})

    def ready(self, partition: int) -> list[str]:
        return sorted(name for name, lease in self.live.items() if partition in lease.ready)

    def serving(self, partition: int) -> list[str]:
        """The writer first. A former owner goes on until a new one has caught up."""
        owners, ready = self.owners[partition], self.ready(partition)
        return [name for name in owners if name in ready] or ready or owners

    def owned_by(self, replica: str) -> frozenset[int]:
        return frozenset(each for each in ALL if replica in self.owners[each])

    def read_by(self, replica: str) -> frozenset[int]:
        return frozenset(each for each in ALL if replica in self.serving(each))

    def written_by(self, replica: str) -> frozenset[int]:
        return frozenset(each for each in ALL if self.serving(each)[:1] == [replica])

    def is_settled(self, partition: int) -> bool:
        """Its owners have all caught up, so no other copy is needed."""
        return set(self.owners[partition]) <= set(self.ready(partition))
