"""Ids, and the partition that a space belongs to."""

import hashlib
import secrets
from functools import lru_cache

import msgspec

# Part of the log format: changing it would move spaces to other subjects.
PARTITIONS = 32


def new_id() -> str:
    """Random rather than a hash of the text, so that a tombstone says nothing about what was erased."""
    return secrets.token_hex(8)


def new_secret() -> str:
    return f"ow_{secrets.token_urlsafe(32)}"


def derived_id(*parts: object) -> str:
    """The same parts always give the same id."""
    return hashlib.blake2b(msgspec.msgpack.encode(parts), digest_size=12).hexdigest()


def turn_key(conversation_id: str, ref: str) -> str:
    return derived_id("turn", conversation_id, ref)


@lru_cache(maxsize=4096)
def partition_of(space: str) -> int:
    return int.from_bytes(hashlib.blake2b(space.encode(), digest_size=4).digest()) % PARTITIONS
