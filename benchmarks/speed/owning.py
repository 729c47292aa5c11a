"""Import beside the bare embedder, replay beside import, and recalls during a reindex."""

import json
import subprocess
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from benchmarks.speed.timing import SPACE, Caller, each, seconds
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.port import Vectors, unit

OTHER_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_CHUNK = 1000


def command(instance: Instance, *arguments: str) -> "subprocess.Popen[bytes]":
    line = [*instance.command, *arguments, "--data", str(instance.data)]
    return subprocess.Popen(line, env=instance.environment, stdout=subprocess.DEVNULL)


def run(instance: Instance, *arguments: str) -> float:
    """The seconds that a command takes, from the start of its interpreter."""

    def to_its_end() -> None:
        if status := command(instance, *arguments).wait():
            raise RuntimeError(f"`orbitwell {arguments[0]}` ended with status {status}.")

    return seconds(to_its_end)


def embed(encoder: Encoder, memories: Sequence[str]) -> tuple[Vectors, float]:
    """The vectors, and how many a second the embedder gives with nothing else to do."""
    parts: list[Vectors] = []
    chunks = (memories[start : start + _CHUNK] for start in range(0, len(memories), _CHUNK))
    took = seconds(lambda: parts.extend(map(encoder.encode, chunks)))
    return unit(np.concatenate(parts)), len(memories) / took


def import_and_replay(instance: Instance, file: Path, memories: Sequence[str], bare_rate: float) -> Figures:
    file.write_text("".join(json.dumps({"text": text}) + "\n" for text in memories))
    with instance:
        imported = len(memories) / run(instance, "import", str(file), "--space", SPACE)
        state = instance.space(SPACE).state()
    replayed = len(memories) / run(instance, "replay")
    with instance:
        if instance.space(SPACE).state() != state or state["memories"] != len(memories):
            raise RuntimeError("The import or the replay is incomplete.")
    return {
        "bare embedder, texts a second": bare_rate,
        "import, memories a second": imported,
        "  as a share of the bare embedder": imported / bare_rate,
        "replay, memories a second": replayed,
        "  times the import": replayed / imported,
    }


def recalls_during(instance: Instance, queries: Sequence[str], *arguments: str) -> Figures:
    """One client asks without a pause for as long as the command runs."""
    caller, failures, times = Caller(instance), list[str](), list[float]()

    def recall(query: str) -> None:
        try:
            caller.recall(query)
        except RuntimeError as error:
            failures.append(str(error))

    caller.recall(queries[-1])
    with command(instance, *arguments) as running:
        for query in cycle(queries):
            times += each(recall, [query])
            if running.poll() is not None:
                break
    if running.returncode:
        raise RuntimeError(f"`orbitwell {arguments[0]}` ended with status {running.returncode}.")
    return {
        f"{arguments[0]} while running, seconds": sum(times) / 1000,
        "  recalls meanwhile": len(times),
        "  of which failed or degraded": len(failures),
        "  their median, ms": float(np.median(times)),
        "  the slowest, ms": max(times),
    }
