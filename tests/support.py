"""What tests in several folders use."""

import asyncio
import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from orbitwell_common.runtime.sparse import written_blocks


def files_holding(folder, word):
    """In upper or lower case."""

    def holds(file):
        before = b""
        with suppress(FileNotFoundError):
            for _, block in written_blocks(file, 1 << 16):
                if wanted in (before := before[-len(wanted) :] + block.lower()):
                    return True
        return False

    wanted = word.encode().lower()
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return [
        str(file) for file in ([Path(folder)] if Path(folder).is_file() else files) if file.is_file() and holds(file)
    ]


_VECTORS, _EMBEDDING = {}, threading.Lock()


def embedded_once(embedder, texts):
    """For a scripted provider of embeddings."""
    with _EMBEDDING:  # two calibrations at once ask for the same texts
        if new := [text for text in texts if text not in _VECTORS]:
            _VECTORS.update(zip(new, asyncio.run(embedder.embed_passages(new)).tolist(), strict=True))
    return [_VECTORS[text] for text in texts]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


async def soon(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def child_processes(instance):
    """The processes of `orbitwell up`, by name."""
    listed = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,args="], capture_output=True, text=True, check=True)
    rows = [line.split() for line in listed.stdout.splitlines()]
    return {
        words[words.index("service") + 1] if "service" in words else "nats-server": int(pid)
        for pid, parent, *words in rows
        if int(parent) == instance.process.pid and "<defunct>" not in words
    }
