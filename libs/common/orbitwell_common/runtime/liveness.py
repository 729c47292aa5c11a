"""Whether a process can still do its work. One that waits for an index, a disk or the broker can."""

from collections.abc import Iterator
from contextlib import contextmanager

from orbitwell_common.runtime.host import Host

_hosts: list[Host] = []


def stopped(host: Host) -> str | None:
    """Why one of this process's projections has stopped for good. It names no space and quotes no text.

    A standby does not count: the node on duty still answers, and the rebuild reports its own failure.
    """
    on_duty = (node for nodes in host.nodes.values() for node in nodes if node.on_duty)
    return next(filter(None, (node.stopped for node in on_duty)), None)


@contextmanager
def probed(host: Host) -> Iterator[None]:
    """Show a host to the probes' port, which opens before there is one."""
    _hosts.append(host)
    try:
        yield
    finally:
        _hosts[:] = [other for other in _hosts if other is not host]


async def probe() -> str | None:
    return next(filter(None, map(stopped, _hosts)), None)
