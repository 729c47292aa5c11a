"""The kinds of memory. Code asks this table and does not branch on a kind's name."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

KindName = Literal[
    "note", "fact", "profile", "value", "intention", "commitment", "task", "hypothesis", "whisper", "impression", "self"
]


@dataclass(frozen=True)
class Kind:
    evidence: bool = True
    """May answer a query. Other kinds are neither indexed nor embedded, and are read by id or by listing."""
    fades: bool = True
    persona: bool = False
    """Says who someone is or means to be."""
    dreamt: bool = False
    """May be dreamt of."""
    work: bool = False
    """Is to be done, and so has a progress."""
    needs_evidence: bool = False
    """Is written only with a memory that shows it."""
    read_only: bool = False
    """Is replaced by writing another, and never edited or merged."""
    lifetime: timedelta | None = None
    """When it expires, unless the writer says otherwise."""


KINDS: dict[KindName, Kind] = {
    "note": Kind(dreamt=True),
    "fact": Kind(fades=False),
    "profile": Kind(fades=False, needs_evidence=True),
    "value": Kind(fades=False, persona=True),
    "intention": Kind(fades=False, persona=True),
    "commitment": Kind(work=True, lifetime=timedelta(days=14)),
    "task": Kind(work=True, lifetime=timedelta(days=30)),
    "hypothesis": Kind(lifetime=timedelta(days=7)),
    "whisper": Kind(evidence=False, fades=False, dreamt=True),
    "impression": Kind(evidence=False, fades=False),
    "self": Kind(evidence=False, fades=False, read_only=True),
}
