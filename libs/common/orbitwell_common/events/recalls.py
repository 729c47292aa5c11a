"""What recall records."""

from msgspec import Struct

from orbitwell_common.events.envelope import Event


class Embedding(Struct, frozen=True):
    """A query's vector, as little-endian float16."""

    generation: str
    vector: bytes


class Query(Event, frozen=True):
    """An event that holds what someone asked. It is content, and goes with the memories and turns that it names."""

    id: str
    query: str
    hits: tuple[str, ...]

    def content_of(self) -> tuple[str, ...]:
        return (self.id, *self.hits)


class RecallPerformed(Query, frozen=True):
    """A fact when active, an observation when passive.

    The text of a query that found nothing is left out. For a prompt, the gate logs it, and `hits` is what the prompt
    was about: a candidate that was only weighed says nothing of the prompt, and does not take it along when erased.
    """

    streams = ("facts", "observations")

    passive: bool
    forces: tuple[float, ...] = ()
    """For the first few hits of an active recall: how much each deserved it, from 0 to about 1."""
    embedding: Embedding | None = None


class ParaphrasesFound(Event, frozen=True):
    """These turns say in other words what the forgotten memory or rejected proposal that is its cause does."""

    turns: tuple[str, ...]
