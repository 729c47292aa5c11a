"""Driving mem0, with FAISS or with pgvector."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.speed import postgres
from orbitwell_common.settings import DEFAULT_EMBEDDER


class Mem0:
    def __init__(self, process: "subprocess.Popen[str]", output: Path) -> None:
        self.pid = process.pid
        self.recalls = 0
        self._process = process
        self._output = output

    def ask(self, method: str, *arguments: object) -> Any:
        """Call a method of `mem0_peer.Peer`."""
        assert self._process.stdout
        print(json.dumps([method, arguments]), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"mem0 stopped:\n{self._output.read_text()[-2000:]}")
        return json.loads(line)

    def recall(self, query: str) -> None:
        self.recalls += 1
        if self.ask("search", query) < 5:
            raise RuntimeError("mem0 found too little.")


@dataclass(frozen=True)
class Peer:
    python: Path
    postgres: Path | None = None
    """The folder of PostgreSQL's programs. Without it, the store is FAISS."""

    @property
    def store(self) -> str:
        return "pgvector" if self.postgres else "FAISS"

    @contextmanager
    def started(self, folder: Path) -> Iterator[Mem0]:
        folder.mkdir(exist_ok=True)
        program, log = Path(__file__).with_name("mem0_peer.py"), folder / "mem0.output"
        command, pipe = [str(self.python), "-P", str(program), str(folder), DEFAULT_EMBEDDER], subprocess.PIPE
        with ExitStack() as stack:
            if self.postgres:
                command.append(stack.enter_context(postgres.running(self.postgres, folder / "postgres")))
            output = stack.enter_context(log.open("a"))
            with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=output, text=True) as process:
                yield Mem0(process, log)
