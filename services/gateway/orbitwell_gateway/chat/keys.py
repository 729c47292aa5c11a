"""Providers' keys: where they come from, which to try next, and keeping them out of replies."""

import json
import os
import re
import time

from orbitwell_common.domain.errors import Unavailable
from orbitwell_gateway.chat.config import StoredUpstream, Upstream

# Anything shorter is a placeholder for a local server, and hiding it would only garble the message.
_SHORTEST_SECRET = 6


def is_a_key(text: str) -> bool:
    return re.fullmatch(r"[!-~]+", text) is not None


def keys_of(upstream: Upstream) -> dict[str, str]:
    """Each key by the name of its variable. An upstream that names none has one empty key."""
    if isinstance(upstream, StoredUpstream):
        if upstream.key_missing:
            raise Unavailable("Backups leave the provider's key out. Enter it again in the dashboard, under Set-up.")
        return {"": upstream.key.value if upstream.key else ""}
    keys = {name: key for name in upstream.key_variables if (key := os.environ.get(name, "").strip())}
    if upstream.key_variables and not keys:
        names = " or ".join(upstream.key_variables)
        raise Unavailable(f"The upstream {upstream.name!r} has no key. Set {names} for the gateway and restart it.")
    for name, key in keys.items():
        if not is_a_key(key):
            raise Unavailable(f"{name} holds a space or a character that no key has. Copy the key again.")
    return keys or {"": ""}


def redacted(text: bytes, upstream: Upstream) -> bytes:
    """Providers quote the key that they refuse, whole or with stars for its middle."""
    for key in sorted(keys_of(upstream).values(), key=len, reverse=True):
        if len(key) >= _SHORTEST_SECRET:
            quoted = json.dumps(key)[1:-1]
            for spelling in (key, quoted, quoted.replace("/", "\\/")):
                text = text.replace(spelling.encode(), b"[key]")
            text = re.sub(rb"[\w-]{0,16}(?<!\*)\*{3,}+" + re.escape(key[-4:].encode()), b"[key]", text)
    return text


class KeyRing:
    def __init__(self) -> None:
        self._resting_since: dict[tuple[str, str], float] = {}

    def in_order(self, upstream: Upstream, cooldown: float) -> list[tuple[str, str]]:
        """Those that are not resting; or, when all are, all."""
        keys, now = list(keys_of(upstream).items()), time.monotonic()
        rested = {
            name
            for (url, name), since in self._resting_since.items()
            if url == upstream.base_url and now - since < cooldown
        }
        return [(name, key) for name, key in keys if name not in rested] or keys

    def rest(self, upstream: Upstream, variable: str) -> None:
        self._resting_since[upstream.base_url, variable] = time.monotonic()

    def wake(self, upstream: Upstream, variable: str) -> None:
        self._resting_since.pop((upstream.base_url, variable), None)
