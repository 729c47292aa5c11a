"""Trying what the instance depends on. The gateway answers."""

from msgspec import Struct

from orbitwell_common.messages.base import Request


class Diagnosis(Struct, frozen=True, kw_only=True):
    """`upstreams` gives each one's problem, or null. `omissions` counts the steps of memory that chats went without."""

    embedder: str
    embedder_problem: str | None
    upstreams: dict[str, str | None]
    omissions: dict[str, int]


class GetDiagnosis(Request[Diagnosis], frozen=True):
    """Embed a few fixed words, and ask each chat provider for its list of models. Only the owner may."""
