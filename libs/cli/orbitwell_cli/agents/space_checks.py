"""Checking each space for secrets in its log and for a time zone that was never set, and offering to mend both."""

import shlex
from collections.abc import Iterator

from typer import confirm

from orbitwell_cli import stored_secrets
from orbitwell_cli.agents.findings import Finding
from orbitwell_cli.output import excerpt, print_line
from orbitwell_client.connection import Connection
from orbitwell_client.errors import RequestFailed
from orbitwell_common.domain.clock import machine_zone

_QUOTED = 3


class Spaces:
    """Every space for the owner's token, and for any other the one that was named."""

    def __init__(self, instance: Connection) -> None:
        self._instance = instance
        self._secrets: dict[str, list[stored_secrets.Secret]] = {}
        self._on_utc: list[str] = []

    def check(self) -> Iterator[Finding]:
        try:
            names = self._names()
            self._on_utc = [name for name in names if self._zone(name) == "UTC" != machine_zone()]
            yield self._zones()
            self._secrets = {name: found for name in names if (found := stored_secrets.find(self._instance, name))}
        except RequestFailed as error:
            yield Finding("spaces", "warning", f"They were not all checked. {error}", "Run this again later.")
            return
        if not self._secrets:
            yield Finding("secrets", "ok", f"None is in the log. Spaces checked: {len(names):,}.")
        yield from (_held(name, found) for name, found in self._secrets.items())

    def mend(self) -> None:
        """Asks on the terminal."""
        for name in self._on_utc:
            if confirm(f"Set the time zone of the space {name!r} to {machine_zone()}?", err=True):
                self._instance.call("PATCH", "spaces", name, "settings", time_zone=machine_zone())
                print_line(f"The space {name!r} is now on {machine_zone()}.")
        for name, found in self._secrets.items():
            stored_secrets.show(name, found)
            stored_secrets.offer(self._instance, name, found)

    def _names(self) -> list[str]:
        try:
            listed = self._instance.call("GET", "spaces")["items"]
        except RequestFailed as error:
            if error.code != "forbidden":
                raise
            listed = []
        return sorted({*listed, self._instance.space})

    def _zone(self, name: str) -> str:
        return str(self._instance.call("GET", "spaces", name, "settings")["time_zone"])

    def _zones(self) -> Finding:
        if not self._on_utc:
            return Finding("time zone", "ok", f"This machine is on {machine_zone()}.")
        names = excerpt(", ".join(map(repr, self._on_utc)))
        detail = f"This machine is on {machine_zone()}, but days and reminders go by UTC in: {names}."
        remedy = (
            "If that is not meant, run `orbitwell doctor` on a terminal or open the dashboard; both offer the change."
        )
        return Finding("time zone", "warning", detail, remedy)


def _held(space: str, found: list[stored_secrets.Secret]) -> Finding:
    quoted = "; ".join(f"{each['kind']} {each['id']}: {excerpt(each['text'], 120)}" for each in found[:_QUOTED])
    more = f"; and {len(found) - _QUOTED:,} more" if len(found) > _QUOTED else ""
    remedy = f"`orbitwell erase --secrets --space {shlex.quote(space)}` lists and erases them."
    if any(each["kind"] == "memory" for each in found):
        remedy += " Memories may hold one on purpose, and need --with-memories."
    return Finding("secrets", "warning", f"The log of the space {space!r} holds some: {quoted}{more}", remedy)
