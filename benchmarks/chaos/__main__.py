"""Cause faults in a three-node NATS cluster and in replicas of every service, and check that no promise was broken."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.chaos import faults
from benchmarks.chaos.checker import PROMISES, check
from benchmarks.chaos.run import run
from benchmarks.cluster import Cluster
from benchmarks.network import Network

_SHOWN = 5
# So that partitions move within the longer rounds.
_REBALANCE_SECONDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="at least this many (100)")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and the requests, but not their timing")
    parser.add_argument(
        "--replicas", type=int, default=3, help="of each service, with two copies of each partition (3)"
    )
    parser.add_argument("--loopback", action="store_true", help="use no namespaces, and so cut no network")
    parser.add_argument("--server", metavar="FILE", help="the nats-server to use")
    parser.add_argument(
        "--opensearch", metavar="URL", help="a text index for the replicas to share; implies --loopback"
    )
    options = parser.parse_args()
    if min(options.faults, options.replicas) < 1:
        parser.error("--faults and --replicas take 1 or more")
    network = None if options.loopback or options.opensearch else Network()
    rounds, folder = (
        faults.plan(options.seed, options.faults, options.replicas, network=bool(network)),
        Path(tempfile.mkdtemp(prefix="chaos-")),
    )
    print(f"Every process writes its output to {folder}, which is kept if the run fails.", flush=True)
    settings = {"opensearch_url": options.opensearch or "", "rebalance_seconds": _REBALANCE_SECONDS}
    with Cluster(
        folder, options.replicas, server=options.server, settings=settings, network=network
    ).running() as cluster:
        history, evidence = run(cluster, rounds, options.seed, lambda line: print(line, flush=True))
    caused = [fault for each in rounds for fault in each.faults]
    for title, counts in {
        "Faults": Counter[str](fault.harm for fault in caused),
        "Targets": Counter(fault.target for fault in caused),
        "Acknowledged": Counter([*(each.fate for each in history.written), *["feedback"] * len(history.feedback)]),
        "Replies": history.replies,
    }.items():
        print(f"{title}: {counts.total()} ({', '.join(f'{count} {name}' for name, count in counts.most_common())})")
    broken = check(history, evidence)
    for name in (promise.__name__ for promise in PROMISES):
        breaches = broken.get(name, [])
        print(f"{name.replace('_', ' ')}: {f'BROKEN {len(breaches)} times' if breaches else 'kept'}")
        print("".join(f"    {breach}\n" for breach in breaches[:_SHOWN]), end="")
    if broken:
        sys.exit(1)
    shutil.rmtree(folder)


main()
