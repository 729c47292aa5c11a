"""Each system's store of the same texts and vectors. Filling takes minutes, so a later run may use them again."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.instance import Instance
from benchmarks.speed import owning, synthetic
from benchmarks.speed.peer import Peer
from orbitwell_common.models.port import Vectors


@dataclass(frozen=True)
class Stores:
    folder: Path
    memories: Sequence[str]
    embed: Callable[[], Vectors]
    imported: Instance | None = None
    """One that holds the memories already. Otherwise a log of them is written."""

    def vectors(self) -> Path:
        def fill(folder: Path) -> None:
            folder.mkdir()
            np.save(folder / "vectors.npy", self.embed())

        return self._filled("vectors", fill) / "vectors.npy"

    def orbitwell(self, mode: str, scratch: Path) -> Instance:
        """On a copy, since recalls and writes change it."""
        kept = self._filled(mode, self._fill_embedded if mode == "serve" else self._fill_distributed)
        with Instance(kept, mode):
            pass  # it builds whichever projections this version lacks
        shutil.copytree(kept, copy := scratch / mode)
        os.sync()  # or the first synced writes would wait for the copy
        return Instance(copy, mode)

    def mem0(self, peer: Peer) -> Path:
        def fill(folder: Path) -> None:
            with peer.started(folder) as mem0:
                mem0.ask("fill", self.memories, str(self.vectors()))

        return self._filled(peer.store.lower(), fill)

    def _fill_embedded(self, folder: Path) -> None:
        if self.imported:
            shutil.copytree(self.imported.data, folder)
        else:
            synthetic.fill(Instance(folder), self.memories, np.load(self.vectors()))

    def _fill_distributed(self, folder: Path) -> None:
        (backup := self.folder / "memories.orbitwell").unlink(missing_ok=True)
        owning.run(Instance(self._filled("serve", self._fill_embedded)), "backup", str(backup))
        owning.run(Instance(folder, "up"), "restore", str(backup), "--nats")
        backup.unlink()

    def _filled(self, name: str, fill: Callable[[Path], None]) -> Path:
        """One that an earlier run left half filled is begun again."""
        folder = self.folder / name
        if not (mark := folder.with_suffix(".filled")).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            mark.touch()
        return folder
