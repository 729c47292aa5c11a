"""This set's way of writing arguments: -1 and "" mean not given, and a list is one string with commas."""

import re
from datetime import timedelta
from typing import Annotated, Any

from msgspec import Meta

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.text.dates import find_periods
from orbitwell_common.text.terms import fold
from orbitwell_gateway.mcp.space import Space
from orbitwell_gateway.mcp.tool import COMMAS

Level = Annotated[float, Meta(ge=-1, le=1, description="From 0 to 1; -1 is not given.")]
Flag = Annotated[int, Meta(ge=-1, le=1, description="0 or 1; -1 is not given.")]
Commas = Annotated[str, Meta(description=COMMAS)]
Date = Annotated[str, Meta(description="Such as 2026-03-14, 2026.03.14, 2026年3月14日 or 3月14日.")]

SELF_ANCHOR = frozenset({"自我", "self_anchor", "first_person_anchor", "first-person-anchor"})
"""A tag or domain that marks the agent's own statement of who it is."""


def given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (-1, "", None, ())}


async def days(space: Space, text: str, name: str) -> tuple[str | None, str | None]:
    """The first and the last local day that a date names, or neither if none is given."""
    if not text.strip():
        return None, None
    today = space.now.astimezone(await space.zone()).date()
    if not (periods := find_periods(fold(text[:100]), today)):
        raise Invalid(f"`{name}` is not a date. Write it like 2026-03-14.")
    _, period = periods[0]
    return period.first.isoformat(), (period.following - timedelta(days=1)).isoformat()


async def moment(space: Space, text: str, name: str) -> str | None:
    """A full time is kept as it is."""
    return text if re.match(r"\d{4}-\d\d-\d\d[T ]\d", text) else (await days(space, text, name))[0]
