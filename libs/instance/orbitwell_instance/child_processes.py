"""Child processes that do not outlive their parent."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

EXIT_CANNOT_START = 78
"""A service that exits with this has said why, and would only fail again."""

_PR_SET_PDEATHSIG = 1


@dataclass
class Child:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] | None = None
    output: Path | None = None
    """A file that takes what it prints, in place of our own streams."""
    process: "subprocess.Popen[bytes]" = field(init=False)

    def start(self) -> None:
        """In a session of its own, so that Ctrl-C reaches the parent alone and it stops them in order."""
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        with self.output.open("ab") if self.output else nullcontext() as output:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=prctl and (lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)),
            )


def stop(children: Sequence[Child], seconds: float = 10) -> None:
    for child in children:
        child.process.terminate()
    for child in children:
        try:
            child.process.wait(seconds)
        except subprocess.TimeoutExpired:
            child.process.kill()
            child.process.wait()
