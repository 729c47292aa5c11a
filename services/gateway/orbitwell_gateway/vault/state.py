"""What the files and the memories last agreed on. It holds ids and hashes, and no words.

It is kept in the folder that it describes. A folder that vanishes takes it along, and so deletes nothing; one that
comes back from a backup brings its own, and so undoes nothing.
"""

from datetime import datetime

import msgspec
from msgspec import Struct

from orbitwell_gateway.vault.folder import OWN, Folder, Signature, signature
from orbitwell_gateway.vault.merging import Marks

# An editor that does not reload a file saves over later versions. For so many, its changes are still told from theirs.
_VERSIONS = 4


class FileRecord(Struct, array_like=True):
    """One memory's file. `place` is empty while it has none, and `deleted` says that a person saw to that."""

    place: str = ""
    digest: str = ""
    event: str = ""
    deleted: bool = False
    versions: dict[str, Marks] = {}
    """What each version of the file last said, the latest last."""

    def agree(self, version: str, marks: Marks) -> None:
        earlier = [(name, each) for name, each in self.versions.items() if name != version]
        self.versions = dict([*earlier, (version, marks)][-_VERSIONS:])


class State(Struct):
    filed: dict[str, FileRecord] = {}
    deletions: list[datetime] = []
    erased: set[str] = set()
    """The memories that had a file. The log loses their tombstones when the whole space is erased."""


class StateFile:
    def __init__(self, folder: Folder) -> None:
        self.state = State()
        self._folder = folder
        self._path = folder.path / OWN / "state"
        self._signature: Signature | None = None
        self._saved = b""

    def load(self) -> bool:
        """Says whether it has been replaced, by another replica or with the folder, since it was last in hand."""
        if (now := signature(self._path)) == self._signature and now is not None:
            return False
        self._signature, self._saved = now, self._path.read_bytes() if now else b""
        try:
            self.state = msgspec.msgpack.decode(self._saved, type=State)
        except msgspec.DecodeError:  # without it, any difference between a file and its memory is a conflict
            self.state = State()
        return True

    def save(self) -> None:
        if signature(self._path) == self._signature and (packed := msgspec.msgpack.encode(self.state)) != self._saved:
            self._folder.draft(packed, durable=True).replace(self._path)
            self._signature, self._saved = signature(self._path), packed
