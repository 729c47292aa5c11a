"""What a projection says when it can no longer be trusted."""

from orbitwell_common.domain.errors import Unavailable


class Damaged(Unavailable):
    """The projection is thrown away and folded again from the log."""

    def __init__(self, what: object, how: str) -> None:
        super().__init__(f"{what} {how}, and is being rebuilt from the log. Try again shortly.")
