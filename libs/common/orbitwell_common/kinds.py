"""The kinds of memory. Code asks this table and does not branch on a kind's name."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

KindName = Literal["note", "fact", "value", "intention", "commitment", "task", "hypothesis", "whisper", "impression"]


@dataclass(frozen=True)
class Kind:
    evidence: bool = True
    """May answer a query. Other kinds are neither indexed nor embedded, and are read by id or by listing."""
    fades: bool = True
    persona: bool = False
    """Says who someone is or means to be."""
    lifetime: timedelta | None = None
    """When it expires, unless the writer says otherwise."""


KINDS: dict[KindName, Kind] = {
    "note": Kind(),
    "fact": Kind(fades=False),
    "value": Kind(fades=False, persona=True),
    "intention": Kind(fades=False, persona=True),
    "commitment": Kind(lifetime=timedelta(days=14)),
    "task": Kind(lifetime=timedelta(days=30)),
    "hypothesis": Kind(lifetime=timedelta(days=7)),
    "whisper": Kind(evidence=False, fades=False),
    "impression": Kind(evidence=False, fades=False),
}
