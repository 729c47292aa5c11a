"""Commands and queries for what reflection makes of a space's days."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.domain import limits
from orbitwell_common.domain.continuity import Affect, Proposal, Relationship, Revision, Subject, Writing
from orbitwell_common.domain.kinds import KindName
from orbitwell_common.domain.projects import Project
from orbitwell_common.domain.records import Importance, Label, Labels
from orbitwell_common.messages.base import Done, Id, Offset, PageSize, Ref, Request, Time
from orbitwell_common.messages.briefs import Snippet
from orbitwell_common.messages.candidates import WriteCandidate
from orbitwell_common.messages.jobs import JobState
from orbitwell_common.messages.writes import NewLink, Remark, Title


class Unproposed(Struct, frozen=True):
    day: date
    count: int


class Proposals(Struct, frozen=True):
    """`left_out` has the days on which more was found than is proposed at once. Reflect on one again for the next."""

    items: tuple[Proposal, ...]
    total: int
    left_out: tuple[Unproposed, ...] = ()


class ListProposals(Request[Proposals], frozen=True, kw_only=True):
    """List the memories that daily reflection suggests, oldest first."""

    service = "reflection"

    status: Literal["pending", "confirmed", "rejected", "all"] = "pending"
    limit: PageSize = 50
    offset: Offset = 0


class ConfirmProposal(Request[Proposal], frozen=True, kw_only=True):
    """Remember what was proposed, with these changes. `links` replaces the proposed ones."""

    service, writes, patience = "reflection", True, 120.0
    reveals = True

    id: Id
    text: Remark | None = None
    kind: KindName | None = None
    tags: Labels | None = None
    importance: Importance | None = None
    links: Annotated[tuple[NewLink, ...], Meta(max_length=64)] | None = None


class RejectProposal(Request[Proposal], frozen=True):
    """Turn a proposal down. What it says is not proposed again, and is no longer shown unasked."""

    service, writes = "reflection", True
    reveals = True

    id: Id


class ReopenProposal(Request[Proposal], frozen=True):
    """Take a rejection back. The proposal waits for review again, and what it says may be shown."""

    service, writes = "reflection", True
    reveals = True

    id: Id


class Decided(Struct, frozen=True):
    """`items` are the `decided` proposals. The `skipped` ones had been decided or erased meanwhile."""

    items: tuple[Proposal, ...]
    decided: int
    skipped: int


class DecideProposals(Request[Decided], frozen=True, kw_only=True):
    """Confirm or reject several waiting proposals as they are, or reopen several rejected ones."""

    service, writes, patience = "reflection", True, 300.0
    reveals = True

    ids: Annotated[tuple[Id, ...], Meta(min_length=1, max_length=limits.PAGE)]
    decision: Literal["confirm", "reject", "reopen"]


class PostDiary(Request[Writing], frozen=True):
    """Add a diary kept elsewhere to the input of a day. That day is reflected on, again if need be."""

    service, writes = "reflection", True

    date: Time
    text: str

    def __post_init__(self) -> None:
        limits.check_text(self.text)


class Writings(Struct, frozen=True):
    items: tuple[Writing, ...]
    total: int


class ReadJournal(Request[Writings], frozen=True, kw_only=True):
    """Read the daily impressions, summaries or posted diaries, latest day first."""

    service = "reflection"

    kind: Literal["impressions", "summaries", "diaries"]
    date: Time | None = None
    limit: PageSize = 30
    offset: Offset = 0


class EraseReflection(Request[Done], frozen=True):
    """Destroy a proposal, a diary or a revision of a portrait; or a summary or impression with its earlier versions."""

    service, writes, patience = "reflection", True, 300.0

    id: Id


class Portrait(Struct, frozen=True):
    """`revisions` has the current one first, and none of the lines whose sources are forgotten.

    `total` counts the revisions, whether or not they are listed.
    """

    subject: Subject
    text: str
    locked: bool
    revisions: tuple[Revision, ...]
    total: int = 0


class GetPortrait(Request[Portrait], frozen=True):
    """Read the view of the user, the relationship or the agent's present self, with its history."""

    service = "reflection"

    subject: Subject
    limit: PageSize = 10


class ChangePortrait(Request[Portrait], frozen=True, kw_only=True):
    """Write a portrait's `text`, go back to the revision `roll_back_to`, or lock it against background changes."""

    service, writes = "reflection", True
    reveals = True

    subject: Subject
    text: Remark | None = None
    roll_back_to: int | None = None
    locked: bool | None = None

    def __post_init__(self) -> None:
        if self.text is not None:
            limits.check_text(self.text)


class ErasePortrait(Request[Done], frozen=True):
    """Destroy a portrait with all its revisions."""

    service, writes, patience = "reflection", True, 300.0

    subject: Subject


class Persona(Struct, frozen=True, kw_only=True):
    """`convictions` are the stated values and intentions, and `work` the open commitments and tasks.

    `longer` names either of the two if there is more of it than is listed.
    """

    enabled: bool
    relationship: Relationship
    affect: Affect
    mood_label: str
    residue: str | None
    inner_thought: str | None
    self_anchor: Snippet | None
    convictions: tuple[Snippet, ...]
    work: tuple[Snippet, ...]
    longer: tuple[str, ...] = ()


class GetPersona(Request[Persona], frozen=True):
    """Read who the agent is, and its mood in one session."""

    service = "reflection"

    session_id: Label | None = None
    now: Time | None = None


class Enrich(Request[JobState], frozen=True):
    """Have a memory given a title, tags, a domain and an emotion in the background, where it has none."""

    service, writes = "reflection", True

    id: Id


class Grown(Struct, frozen=True):
    """An automatic write has its `candidate`, and no `id` unless it was kept."""

    id: str | None
    duplicate: bool
    nearest: Snippet | None = None
    candidate: WriteCandidate | None = None
    secret: bool = False


class Grow(Request[Grown], frozen=True, kw_only=True):
    """Store a text at once, and have it tagged, and with a model split into several memories, in the background.

    With `auto`, or a `source` that has the word auto, operit, worker or workflow, the write gate judges it first.
    """

    service, writes, patience = "reflection", True, 150.0
    reveals = True

    text: str
    auto: bool = False
    source: Label | None = None
    title: Title | None = None
    ref: Ref | None = None
    project: Project | None = None

    def __post_init__(self) -> None:
        limits.check_text(self.text)


class Cut(Struct, frozen=True):
    """So many `lines` of a section had no room, and so many others are `shortened`."""

    section: str
    lines: int
    shortened: int = 0


class HandedOff(Struct, frozen=True):
    """`left_out` is what the budget had no room for. The text says so too."""

    text: str
    left_out: tuple[Cut, ...] = ()


class Handoff(Request[HandedOff], frozen=True, kw_only=True):
    """What a new window should know. Ask once for each window. More than 1,600 tokens are never used.

    For a `project` it has that project's rules and where work left off, and nothing of the user's private life.
    """

    service = "reflection"

    project: Project | None = None
    max_tokens: Annotated[int, Meta(ge=0)] = 1200
    session_id: Label | None = None
    now: Time | None = None
