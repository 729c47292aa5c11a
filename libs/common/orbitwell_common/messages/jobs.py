"""Looking at the background jobs, and running one by hand."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from orbitwell_common.domain.continuity import Subject
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.messages.base import Request, Time

Stage = Literal["planned", "postponed", "done"]


class JobState(Struct, frozen=True):
    """`time` is when it is due or was done. `outcome` says what came of it, or why it is postponed."""

    name: str
    about: str
    stage: Stage
    time: datetime
    outcome: str | None


class Jobs(Struct, frozen=True):
    items: tuple[JobState, ...]


class ListJobs(Request[Jobs], frozen=True):
    """List the latest jobs of reflection, planned and done. The nights of dreaming are listed with the dreams."""

    service = "reflection"


class RunJob(Request[JobState], frozen=True, kw_only=True):
    """Reflect on a `date` (yesterday by default), write its impression, redraw the portraits, or word facts, now.

    Portraits are kept up daily only once this has drawn the first. One that a person wrote is kept, unless it is
    named as the `subject`, which draws that one afresh.
    """

    service, writes, patience = "reflection", True, 900.0

    name: Literal["reflect", "impression", "portraits", "word"]
    date: Time | None = None
    without_model: bool = False
    subject: Subject | None = None

    def __post_init__(self) -> None:
        if self.subject and self.name != "portraits":
            raise Invalid("Only the job `portraits` takes a `subject`")
