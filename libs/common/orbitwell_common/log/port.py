"""What a log must do."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from orbitwell_common.domain.errors import CannotStart

FORMAT = 1
"""The format of the log and the key-value store, on either topology."""

Stream = Literal["facts", "observations"]
"""Facts are kept for ever. Observations are bounded by age and size, so no lasting state may depend on them."""


class Subject(NamedTuple):
    """Where one writer appends."""

    stream: Stream
    partition: int
    writer: str


class Record(NamedTuple):
    seq: int
    """Its place in the stream. Places only grow, and have gaps where events were deleted."""
    body: bytes
    """Empty for a blank, which holds a place and means nothing."""


@dataclass(frozen=True)
class Retention:
    """How many observations are kept."""

    seconds: float
    size: int


class Fenced(Exception):
    """Someone else has written to the subject since the writer looked."""


def check_format(found: int, where: object) -> None:
    if found > FORMAT:
        raise CannotStart(
            f"The log in {where} has format {found}, from a newer Orbitwell; this version reads up to format {FORMAT}. "
            "Upgrade to open it."
        )


class Log(Protocol):
    identity: str
    """Made once with the log, so that a projection can tell whether it was built from this one."""

    async def append(self, subject: Subject, bodies: Sequence[bytes], after: int | None = None) -> int:
        """Store the bodies in order and return the last one's place.

        With `after`, raise Fenced unless that is the place of the subject's last event (0 for none).
        A failure may leave the first few stored.
        """

    async def head(self, stream: Stream, partition: int | None = None, writer: str | None = None) -> int:
        """The place of the last event in a stream, a partition or a subject; 0 if there is none."""

    async def get(self, stream: Stream, seq: int) -> bytes | None: ...

    async def get_many(self, stream: Stream, seqs: Sequence[int]) -> list[Record]:
        """Those that are there, in order. For some hundreds at a time."""

    def read(
        self, stream: Stream, after: int = 0, *, partition: int | None = None, follow: bool = False
    ) -> AsyncGenerator[list[Record], None]:
        """Batches of events in order. It ends at the head, or with `follow` waits for more."""

    async def destroy(self, stream: Stream, seqs: Sequence[int]) -> None:
        """Delete events and remove their bytes from the disk. Those already gone are no error.

        A head never falls below an event that remains. An adapter may leave a blank in an event's place.
        """
