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
    """A dry run asks the instance nothing, and so counts everything as new."""

    formats: list[str] = []
    dry_run: bool = False
    done: bool = False
    read_bytes: int = 0
    total_bytes: int = 0
    memories: Tally = field(default_factory=Tally)
    turns: Tally = field(default_factory=Tally)
    reminders: Tally = field(default_factory=Tally)
    relations: int = 0
    skipped: int = 0
    skips: list[Skip] = []
    """The first LISTED_SKIPS of them."""
    left_out: dict[str, int] = {}
    withheld: list[Skip] = []
    """The first LISTED_SKIPS of what was left out because it is private, or has been erased here."""
    erased: int = 0
    secrets: int = 0
    """How many of the memories hold a secret."""
    notices: dict[str, int] = {}

    @property
    def found(self) -> int:
        return sum(each.new + each.duplicate for each in (self.memories, self.turns, self.reminders))
