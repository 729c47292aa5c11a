"""Building a projection anew beside the one in use, on an instance that is running."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.messages.base import Request

StoreName = Literal["ingest", "recall", "gate", "gravity-updater", "reflection", "dream"]
Prefix = Annotated[str, Meta(max_length=256)]

COORDINATOR = "rebuilds"
"""Where these are answered: by a process that runs ingest, and so can try an embedder."""


class Headway(Struct, frozen=True, kw_only=True):
    """A copy that is being built. It has folded the log up to `position`, and has `unembedded` texts to go."""

    copy: str
    position: int = 0
    head: int = 0
    unembedded: int = 0
    caught_up: bool = False
    ready: bool = False
    problem: str | None = None


class CopyState(Struct, frozen=True, kw_only=True):
    """`copy` names the projection that it answers from. It is `current` once that is the one that was asked for."""

    service: str
    replica: str
    copy: str = ""
    current: bool = False
    building: Headway | None = None


class Rebuilding(Struct, frozen=True, kw_only=True):
    """`done` says that nothing is being built, and every replica has switched."""

    done: bool
    embedder: str
    next_embedder: str | None
    replicas: tuple[CopyState, ...]
    problem: str | None = None


class GetRebuilding(Request[Rebuilding], frozen=True):
    """Show how far a replay or a reindex has come."""

    service = COORDINATOR


class Replay(Request[Rebuilding], frozen=True):
    """Have every replica of these services fold the log anew beside its projection, and then switch to it."""

    service = COORDINATOR

    services: Annotated[tuple[StoreName, ...], Meta(min_length=1, max_length=16)]


class Reindex(Request[Rebuilding], frozen=True, kw_only=True):
    """Embed everything with another model beside the one in use, and then switch to it.

    It replies once the model has proved to load. Naming the model in use calls off a reindex that is under way.
    """

    service, patience = COORDINATOR, 1800.0

    model: Annotated[str, Meta(min_length=1, max_length=512)]
    query_prefix: Prefix | None = None
    passage_prefix: Prefix | None = None


class ReportState(Request[CopyState], frozen=True):
    """For one replica."""

    patience = 5.0
