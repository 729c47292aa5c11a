"""What a person may choose about an import, and what all its readers share."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Struct

from orbitwell_common.domain.errors import Invalid, OrbitwellError
from orbitwell_common.domain.projects import Project
from orbitwell_importing.files import File
from orbitwell_importing.items import Item, Skip

Format = Literal[
    "ombre",
    "notes",
    "chatgpt",
    "claude",
    "open-webui",
    "sillytavern",
    "transcript",
    "cursor",
    "openclaw",
    "mcp-memory",
    "jsonl",
    "csv",
    "gaottt",
]
FORMATS: tuple[Format, ...] = get_args(Format)
DateOrder = Literal["dmy", "mdy", "ymd"]

# A cause names an option as the Import page labels it. The command line puts its flag there.
FORMAT, ZONE = "the option “Format”", "the option “Time zone”"
DATES, ENCODING = "the option “Order of dates”", "the option “Encoding”"

_NOTICES = 100


class ZoneNeeded(Exception):
    """Its argument is the place of the time."""


class Options(Struct, frozen=True, kw_only=True):
    format: Format | None = None
    time_zone: str | None = None
    """Of times that have no offset. Otherwise the space's own counts."""
    dates: DateOrder | None = None
    """How to read 01/02/2024."""
    encoding: str | None = None
    """Of files that have no byte order mark."""
    dry_run: bool = False
    compare: bool = False
    """A dry run asks the instance what it would do, and so can tell what is stored already."""
    restore_erased: bool = False
    """Store again what has been erased here. What is only forgotten stays so."""
    ask_zone: bool = False
    """Raise ZoneNeeded for a time without an offset, if neither `time_zone` nor the space names a zone."""
    project: str | None = None
    """For every memory and turn that has none of its own."""

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.time_zone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Invalid("The time zone is not an IANA name such as Asia/Tokyo or UTC") from None
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise Invalid("The encoding is not a name such as utf-8, cp932, gb18030 or big5") from None
        try:
            msgspec.convert(self.project, Project | None)
        except msgspec.ValidationError:
            raise Invalid("The project is not a label of 1 to 256 characters, such as github.com/acme/shop") from None


class Reading:
    """`space_zone` names the space's time zone, if it is known."""

    def __init__(self, options: Options | None = None, space_zone: str | None = None) -> None:
        self.options = options or Options()
        self.space_zone = space_zone
        self.notices: Counter[str] = Counter()
        self.read_bytes = 0
        self._worded: dict[str, str] = {}
        self._reached: dict[str, int] = {}

    def notice(self, text: str, place: str) -> None:
        """Say once, with its first place, that something was read in a way that a person may want to check."""
        if text in self._worded or len(self._worded) < _NOTICES:
            self.notices[self._worded.setdefault(text, f"{place}: {text}")] += 1

    def reach(self, file: File, position: int) -> None:
        gained = max(0, min(position, file.size) - self._reached.get(file.name, 0))
        self._reached[file.name] = self._reached.get(file.name, 0) + gained
        self.read_bytes += gained


def or_skip(place: str, read: Callable[..., Iterable[Item]], *arguments: object) -> Iterator[Item]:
    """What `read` finds, and then a skip if it could not go on."""
    try:
        yield from read(*arguments)
    except OrbitwellError as error:
        yield Skip(place, str(error))
    except RecursionError:
        yield Skip(place, "It is nested too deeply.")
