"""How far the work that follows an import has come."""

from msgspec import Struct

from orbitwell_common.messages.base import Request


class Indexing(Struct, frozen=True):
    """`unembedded` texts are found by their words only. `unread` ones may hold standing facts that are not known yet.

    `problem` says why the embedder is not getting on.
    """

    unembedded: int
    unread: int
    problem: str | None = None


class GetIndexing(Request[Indexing], frozen=True):
    """Count the texts that are stored, and still wait to be embedded or read."""

    service = "ingest"

    def needs_writer(self) -> bool:
        return True


class CountUnread(Request[int], frozen=True):
    service = "recall"
