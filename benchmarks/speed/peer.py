"""Driving mem0."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from orbitwell_common.models.port import Vectors
from orbitwell_common.settings import DEFAULT_EMBEDDER


class Mem0:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.pid = process.pid
        self._process = process
        self._reply()

    def _reply(self) -> dict[str, int]:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise RuntimeError("mem0 stopped. Its output is in mem0.output, in the scratch folder.")
        return dict(json.loads(line))

    def ask(self, **request: str) -> dict[str, int]:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._reply()

    def recall(self, query: str) -> None:
        if self.ask(query=query)["hits"] < 5:
            raise RuntimeError("mem0 found too little.")


@contextmanager
def started(python: Path, folder: Path) -> Iterator[Mem0]:
    command = [str(python), "-P", str(Path(__file__).with_name("mem0_peer.py")), str(folder), DEFAULT_EMBEDDER]
    with (
        folder.with_suffix(".output").open("a") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output, text=True) as process,
    ):
        yield Mem0(process)


def fill(python: Path, folder: Path, memories: Sequence[str], vectors: Vectors) -> None:
    """It takes a long time, so a store that an earlier run filled is used again."""
    if not (filled := folder / f"filled-{len(memories)}").exists():
        folder.mkdir()
        with started(python, folder) as mem0:
            for text, vector in zip(memories, vectors, strict=True):
                mem0.ask(text=text, vector=vector.tobytes().hex())
        filled.touch()
