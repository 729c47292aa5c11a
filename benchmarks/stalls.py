"""Whether a heavy request in one space holds up a bystander in another, and what it costs beside its plain twin.

Each row has the request's status, its seconds and those of the event loops' processor, the ratio of its time to the
twin's, the bystander's slowest answer as a ratio to idle (and beside the twin), and how many of its requests failed.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.bystander import Bystander
from benchmarks.index_server import IndexServer, index_server, rate_limited
from benchmarks.instance import Instance
from benchmarks.provider import provider
from benchmarks.stall_cases import CASES, Trial

_BUSY_INDEX = "busy-index"
_ROWS = 3
_REPLY = {"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Noted."}}]}


def busy_index(server: IndexServer) -> Callable[[Trial], None]:
    """All spaces share the index, so the bystander waits the second that the server asks for."""

    def case(trial: Trial) -> None:
        server.write_faults = [rate_limited("1")] * trial.heavy
        trial.time("POST", "memories", text="The ferry leaves at nine.")
        trial.time("POST", "recall", query="ferry")

    return case


def measure(options: argparse.Namespace, settings: dict[str, str], cases: dict[str, Callable[[Trial], None]]) -> None:
    settings = settings | ({"embedder": options.embedder} if options.embedder else {})
    with (
        tempfile.TemporaryDirectory() as scratch,
        Instance(Path(scratch, "data"), options.topology, settings) as instance,
    ):
        bystander = Bystander(instance)
        print("Idle, a prompt takes {:.0f} ms and a write {:.0f} ms.".format(*(1000 * each for each in bystander.idle)))
        print(f"{'':16}{'':34}status seconds   loops  x twin   bystander (twin)  failed")
        for name, case in cases.items():
            plain, heavy = (
                Trial(instance, bystander, instance.space(f"{name}-{kind}"), kind == "heavy", options.scale)
                for kind in ("plain", "heavy")
            )
            for trial in (plain, heavy):
                case(trial)
            show(name, plain, heavy, every=options.every)


def show(name: str, plain: Trial, heavy: Trial, *, every: bool) -> None:
    worst = sorted(heavy.timings, key=lambda label: -heavy.timings[label].slowest)[:_ROWS]
    for place, (label, timing) in enumerate(heavy.timings.items()):
        twin = plain.timings[label]
        if every or not place or label in worst or timing.status != 200 or timing.refused:
            print(
                f"{name:16}{label:34}{timing.status:6}{timing.seconds:8.2f}{timing.loop_seconds:8.2f}"
                f"{timing.seconds / twin.seconds:8.1f}{timing.slowest:11.1f}x{twin.slowest:6.1f}x{timing.refused:8}",
                flush=True,
            )


def main() -> None:
    names = [*CASES, _BUSY_INDEX]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stalls", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"some of {', '.join(names)}; all by default")
    parser.add_argument("--topology", choices=["serve", "up"], default="serve")
    parser.add_argument("--scale", type=float, default=1.0, help="of every case's size, to see how its cost grows")
    parser.add_argument("--embedder", metavar="MODEL", help="a smaller one fills the spaces sooner")
    parser.add_argument("--every", action="store_true", help="all rows, not only a case's first, worst and failed")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"{min(unknown)} is not one of {', '.join(names)}")
    chosen = options.cases or names
    if cases := {name: CASES[name] for name in chosen if name in CASES}:
        with provider(lambda *_: (200, _REPLY)) as url:
            measure(options, {"upstream_url": url}, cases)
    if _BUSY_INDEX in chosen:
        with index_server() as server:
            measure(options, {"qdrant_url": server.url}, {_BUSY_INDEX: busy_index(server)})


if __name__ == "__main__":
    main()
