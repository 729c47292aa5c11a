"""What recall records."""

from orbitwell_common.events.envelope import Event


class Query(Event, frozen=True):
    """An event that holds what someone asked. It is content, and goes with the memories and turns that it names."""

    id: str
    query: str
    hits: tuple[str, ...]

    def content_of(self) -> tuple[str, ...]:
        return (self.id, *self.hits)


class RecallPerformed(Query, frozen=True):
    """A fact when active, an observation when passive.

    A query that returned nothing could never be erased, so its text is left out.
    """

    streams = ("facts", "observations")

    passive: bool
