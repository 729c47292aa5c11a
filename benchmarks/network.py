"""Hosts for the members of a cluster, between which traffic can be cut. It needs Linux, `unshare` and `ip`.

The whole run moves into namespaces of its own first, so nothing here touches the machine's network.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable

_INSIDE = "BENCHMARK_IN_OWN_NAMESPACES"
_SUBNET = "10.77.0"


def _ip(*arguments: str) -> None:
    subprocess.run(["ip", *arguments], check=True)


class Network:
    def __init__(self) -> None:
        """The first call starts this program again in new namespaces, and does not return."""
        if not os.environ.get(_INSIDE):
            command = ["unshare", "--map-root-user", "--net", "--mount", *sys.orig_argv]
            os.execvpe(command[0], command, os.environ | {_INSIDE: "1"})
        subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
        _ip("link", "set", "lo", "up")
        _ip("link", "add", "hub", "up", "type", "bridge")
        _ip("address", "add", f"{_SUBNET}.1/24", "dev", "hub")
        self._hosts = 1

    def add_host(self) -> str:
        """Its address, which also names its namespace."""
        self._hosts += 1
        host, link = f"{_SUBNET}.{self._hosts}", f"to{self._hosts}"
        _ip("netns", "add", host)
        _ip("link", "add", link, "up", "master", "hub", "type", "veth", "peer", "name", "eth0", "netns", host)
        _ip("-n", host, "address", "add", f"{host}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            _ip("-n", host, "link", "set", device, "up")
        return host

    @staticmethod
    def on(host: str) -> list[str]:
        """What goes before a command that is to run there."""
        return ["nsenter", f"--net=/run/netns/{host}"]

    @staticmethod
    def cut(host: str, others: Iterable[str]) -> Callable[[], None]:
        """Its packets to the others vanish, so no connection with them gets on or is closed. Returns what mends it."""
        for other in others:
            _ip("-n", host, "route", "replace", "blackhole", other)
        return lambda: _ip("-n", host, "route", "flush", "type", "blackhole")
