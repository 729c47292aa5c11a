"""The provider that was set up in the dashboard. It is in the key-value store, which is all that services share.

Its key is kept apart: under CONTENT, so that its bytes can be destroyed, and under a prefix that backups leave out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec import Struct

from orbitwell_common.domain.errors import Conflict
from orbitwell_common.domain.ids import new_id
from orbitwell_common.kv.port import CONTENT, Entry, KeyValue

SECRETS = f"{CONTENT}.provider"
_RECORD = "settings.v1.provider"

Protocol = Literal["openai", "anthropic"]


class Secret:
    """It cannot be encoded and does not print its value, so no reply or log gets it by accident."""

    def __init__(self, value: str) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and other.value == self.value

    def __hash__(self) -> int:
        return hash(self.value)


@dataclass(frozen=True, kw_only=True)
class StoredProvider:
    preset: str
    base_url: str
    protocol: Protocol
    key: Secret | None = None
    key_missing: bool = False
    """It had a key, which a restore has not brought along."""
    background_model: str | None = None


class _Record(Struct, frozen=True):
    preset: str
    base_url: str
    protocol: Protocol
    key_at: str | None
    background_model: str | None


class _Key(Struct, frozen=True):
    """It holds for this address alone, whatever the record comes to say."""

    base_url: str
    value: str


async def read_provider(kv: KeyValue) -> StoredProvider | None:
    provider = await _opened(kv, entry := await kv.get(_RECORD))
    # A change between the two reads has destroyed the key that the first one named.
    if provider and provider.key_missing and await kv.get(_RECORD) != entry:
        return await read_provider(kv)
    return provider


async def _opened(kv: KeyValue, entry: Entry | None) -> StoredProvider | None:
    if entry is None:
        return None
    record, key = msgspec.json.decode(entry.value, type=_Record), None
    if record.key_at and (held := await kv.get(record.key_at)):
        entered = msgspec.json.decode(held.value, type=_Key)
        key = Secret(entered.value) if entered.base_url == record.base_url else None
    return StoredProvider(
        preset=record.preset,
        base_url=record.base_url,
        protocol=record.protocol,
        key=key,
        key_missing=bool(record.key_at) and key is None,
        background_model=record.background_model,
    )


async def change_provider(kv: KeyValue, change: Callable[[StoredProvider | None], StoredProvider]) -> None:
    """Store what `change` makes of the present one, and destroy the earlier key."""
    entry, earlier = await kv.get(_RECORD), await kv.keys(SECRETS)
    provider = change(await _opened(kv, entry))
    key_at = f"{SECRETS}.key.{new_id()}" if provider.key or provider.key_missing else None
    if key_at and provider.key:
        await kv.swap(key_at, msgspec.json.encode(_Key(provider.base_url, provider.key.value)), None)
    record = _Record(provider.preset, provider.base_url, provider.protocol, key_at, provider.background_model)
    if not await kv.swap(_RECORD, msgspec.json.encode(record), entry.revision if entry else None):
        await kv.destroy([key_at] if key_at else [])
        raise Conflict("Someone else is changing the provider at this moment. Try again.")
    await kv.destroy(earlier)


async def remove_provider(kv: KeyValue) -> None:
    await kv.destroy(await kv.keys(SECRETS))
    await kv.delete(_RECORD)
