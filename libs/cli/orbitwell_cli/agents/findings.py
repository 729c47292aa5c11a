"""What `orbitwell doctor` reports."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """Only a `problem` makes the command fail. It and a `warning` always have a remedy."""

    check: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    remedy: str = ""
