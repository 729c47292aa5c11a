"""A PostgreSQL server of the benchmark's own, which listens only on a socket in its data folder."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The table and its index fit in the buffers, and the index is built in memory, as pgvector advises.
_SETTINGS = ("listen_addresses=", "shared_buffers=512MB", "maintenance_work_mem=512MB")


@contextmanager
def running(programs: Path, data: Path) -> Iterator[str]:
    """Gives its connection string. PostgreSQL refuses to run as root, so root runs it as `nobody`."""
    user, log = "nobody" if os.geteuid() == 0 else None, data.with_suffix(".output")
    with log.open("a") as output:

        def start(program: str, *arguments: str) -> "subprocess.Popen[bytes]":
            line = [str(programs / program), *arguments]
            return subprocess.Popen(line, user=user, cwd=data, stdout=output, stderr=output)

        if not data.exists():
            data.mkdir(0o700)
            shutil.chown(data, user or os.geteuid())
            if start("initdb", "-D", str(data), "--username=mem0", "--auth=trust", "--encoding=UTF8").wait():
                raise RuntimeError(f"initdb failed:\n{log.read_text()[-2000:]}")
        with start("postgres", "-D", str(data), "-k", str(data), *(f"--{each}" for each in _SETTINGS)) as server:
            try:
                while start(
                    "pg_isready", "--quiet", "--host", str(data), "--username=mem0", "--dbname=postgres"
                ).wait():
                    if server.poll() is not None:
                        raise RuntimeError(f"PostgreSQL stopped:\n{log.read_text()[-2000:]}")
                    time.sleep(0.1)
                yield f"host='{data}' user=mem0 dbname=postgres"
            finally:
                server.send_signal(signal.SIGINT)
