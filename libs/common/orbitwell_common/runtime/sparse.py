"""Reading a file without its holes. An empty Edge shard is 74 MB of them, and a replica may have 32 shards."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path


def written_blocks(path: Path, size: int) -> Iterator[tuple[int, bytes]]:
    """Each block of `size` bytes that is not blank, with its place. A copy that has no holes gives the same."""
    with path.open("rb", buffering=0) as file:
        place = 0
        while True:
            try:
                place = file.seek(place, getattr(os, "SEEK_DATA", os.SEEK_SET)) // size * size
            except OSError as error:
                if error.errno == errno.ENXIO:  # only a hole is left
                    return
                raise
            file.seek(place)
            if not (block := file.read(size)):
                return
            if block != bytes(len(block)):
                yield place, block
            place += size
