"""What a script has posted to a page."""

import msgspec

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Invalid
from orbitwell_gateway.dashboard.visit import S, Visit
from orbitwell_gateway.http.parsing import read_body, read_object


async def posted_as(visit: Visit, kind: type[S]) -> S:
    try:
        return msgspec.convert(read_object(await read_body(visit.http, limits.BODY_BYTES)), kind)
    except msgspec.ValidationError as error:
        raise Invalid(f"The choice is not valid: {str(error)[:200]}.") from None
