"""What many small spaces cost in memory and file handles. It reads /proc, and so needs Linux."""

import argparse
import random
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks.instance import Instance
from orbitwell_common.runtime.following import SAVE_SECONDS

_WORDS = "ferry garden piano dentist sourdough bicycle harbour lantern orchard ticket kettle museum winter cousin"
_MEMORIES_IN_A_SPACE = 5
# Long enough for a service to close the spaces that it has too many of, and to save when nothing presses.
_SETTLING_SECONDS, _SAVING_SECONDS = 2.5, SAVE_SECONDS + 1
_MIB = 1 << 20


class Use(NamedTuple):
    resident: int
    handles: int
    """Open files and sockets, and mapped files of the data folder."""


def use_by_process(instance: Instance) -> dict[str, Use]:
    assert instance.process
    time.sleep(_SETTLING_SECONDS)
    top = Path("/proc", str(instance.process.pid))
    found = {}
    for process in [Path("/proc", pid) for pid in (top / "task" / top.name / "children").read_text().split()] or [top]:
        words = (process / "cmdline").read_text().split("\0")
        name = words[words.index("service") + 1] if "service" in words else "serve" if process == top else "nats"
        resident = int((process / "status").read_text().partition("VmRSS:")[2].split()[0]) * 1024
        mapped = (process / "maps").read_text().count(str(instance.data))
        found[name] = Use(resident, len(list((process / "fd").iterdir())) + mapped)
    return found


def notes(dice: random.Random, count: int) -> list[dict[str, str]]:
    """Each of about 100 bytes."""
    words = _WORDS.split()
    return [
        {"text": f"On day {dice.randrange(10**6)} we talked of {' '.join(dice.sample(words, 10))}."}
        for _ in range(count)
    ]


def visit(instance: Instance, numbers: Iterable[int]) -> None:
    for number in numbers:
        space = instance.space(f"space-{number}")
        ids = space.remember_all(written := notes(random.Random(number), _MEMORIES_IN_A_SPACE))
        if space.found(written[0]["text"])[0] != ids[0]:
            raise RuntimeError(f"{space.name} does not find its own memory")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spaces", description=__doc__)
    parser.add_argument("--topology", choices=["serve", "up"], default="up")
    parser.add_argument("--spaces", type=int, default=1000)
    parser.add_argument("--memories", type=int, default=5000, help="in the one large space that follows (5000)")
    options = parser.parse_args()
    few, many = options.spaces // 5, options.spaces
    with tempfile.TemporaryDirectory() as scratch, Instance(Path(scratch, "data"), options.topology) as instance:
        idle = use_by_process(instance)
        visit(instance, range(few))
        early = use_by_process(instance)
        visit(instance, range(few, many))
        late = use_by_process(instance)
        instance.space("large").remember_all(notes(random.Random(-1), options.memories))
        instance.space("large").state()
        time.sleep(_SAVING_SECONDS)
        large = use_by_process(instance)
    print(f"{'':16}MiB: idle, {few} spaces, {many} (ratio), plus {options.memories} memories.  Handles: {few}, {many}")
    for name, use in late.items():
        sizes = [each[name].resident / _MIB for each in (idle, early, late, large)]
        print(
            f"{name:16}{sizes[0]:6.0f}{sizes[1]:6.0f}{sizes[2]:6.0f} ({sizes[2] / sizes[1]:.2f}){sizes[3]:6.0f}"
            f"{early[name].handles:8}{use.handles:5} ({use.handles / early[name].handles:.2f})"
        )


if __name__ == "__main__":
    main()
