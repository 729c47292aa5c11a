"""How an import is going, and how it went."""

from msgspec import Struct, field

from orbitwell_importing.items import Skip

LISTED_SKIPS = 1000


class Tally(Struct):
    new: int = 0
    duplicate: int = 0

    def count(self, duplicate: bool) -> None:
        self.new += not duplicate
        self.duplicate += duplicate


class Report(Struct, kw_only=True):
    """A dry run that does not `compare` asks the instance nothing, and so counts what is stored already as new."""

    formats: list[str] = []
    dry_run: bool = False
    done: bool = False
    stopped: bool = False
    """It was told to end early. What it counts is all that it stored."""
    read_bytes: int = 0
    total_bytes: int = 0
    memories: Tally = field(default_factory=Tally)
    turns: Tally = field(default_factory=Tally)
    reminders: Tally = field(default_factory=Tally)
    revised: int = 0
    """Memories of which a changed note became a new version."""
    relations: int = 0
    skipped: int = 0
    skips: list[Skip] = []
    """The first LISTED_SKIPS of them."""
    left_out: dict[str, int] = {}
    withheld: list[Skip] = []
    """The first LISTED_SKIPS places, for each cause, of what was left out and may hold a person's words."""
    erased: int = 0
    private: int = 0
    secrets: int = 0
    """How many of the memories hold a secret."""
    notices: dict[str, int] = {}
    last_memory: str | None = None
    source: str | None = None
    """The one that all the new and revised memories have, if there is one."""
    last_turn: str | None = None

    @property
    def found(self) -> int:
        return self.revised + sum(each.new + each.duplicate for each in (self.memories, self.turns, self.reminders))
