"""The key-value store on NATS.

The buckets are made by hand, since an ordinary one refuses to have a message deleted: it puts a marker in the key's
place, for ever, and keeps its bytes. Keys under CONTENT have a bucket of their own.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence

from nats.aio.client import Client
from nats.js import api
from nats.js.errors import APIError
from nats.js.kv import KV_OP
from nats.js.kv import KeyValue as Bucket

from orbitwell_common.connections.nats import reaching, unless_gone
from orbitwell_common.connections.streams import ensure_stream, publish_after
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.kv.port import CONTENT, Entry

_KEY = re.compile(r"[\w/=-]+(\.[\w/=-]+)*", re.ASCII)
_LISTING_ATTEMPTS = 20
# The server syncs each in turn. More would run out of time in its queue, and hold up the leases.
_PUTS_AT_ONCE = 32


class JetStreamKeyValue:
    def __init__(self, client: Client, prefix: str) -> None:
        self._client = client
        self._js = client.jetstream(timeout=5)
        self._prefix = prefix
        self._writing = asyncio.Semaphore(_PUTS_AT_ONCE)

    @classmethod
    async def open(cls, client: Client, prefix: str, replicas: int = 1) -> "JetStreamKeyValue":
        store = cls(client, prefix)
        for name in (prefix, store._name(CONTENT)):
            wanted = api.StreamConfig(
                name=f"KV_{name}",
                subjects=[f"$KV.{name}.>"],
                max_msgs_per_subject=1,
                discard=api.DiscardPolicy.NEW,
                storage=api.StorageType.FILE,
                num_replicas=replicas,
            )
            await ensure_stream(client, wanted)
        return store

    def _name(self, key: str) -> str:
        """Of the key's bucket. No prefix holds a hyphen, so the second is never another instance's."""
        return f"{self._prefix}-{CONTENT}" if key.partition(".")[0] == CONTENT else self._prefix

    def _bucket(self, key: str) -> Bucket:
        name = self._name(key)
        return Bucket(name, f"KV_{name}", f"$KV.{name}.", self._js, direct=False)

    async def get(self, key: str) -> Entry | None:
        last = await self._last(key) if _KEY.fullmatch(key) else None  # or a wildcard would find another's
        if last is None or KV_OP in (last.headers or {}):
            return None
        return Entry(last.data or b"", last.seq or 0)

    async def _last(self, keys: str) -> api.RawStreamMsg | None:
        """Asked of the leader. The bucket's own `get` reads some outages as absence."""
        name = self._name(keys)
        with reaching(self._client), unless_gone():
            return await self._js.get_last_msg(f"KV_{name}", f"$KV.{name}.{keys}")
        return None

    async def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        entries = await asyncio.gather(*map(self.get, keys))
        return {key: entry.value for key, entry in zip(keys, entries, strict=True) if entry}

    async def put(self, key: str, value: bytes) -> None:
        async with self._writing:
            with reaching(self._client):
                await self._bucket(key).put(key, value)

    async def put_many(self, values: Mapping[str, bytes]) -> None:
        await asyncio.gather(*(self.put(key, value) for key, value in values.items()))

    async def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        if not _KEY.fullmatch(key):
            raise ValueError("not a key")
        if revision is None:
            # A key that an earlier version deleted has left a marker.
            if (last := await self._last(key)) and KV_OP not in (last.headers or {}):
                return False
            revision = last.seq if last else 0
        subject = f"$KV.{self._name(key)}.{key}"
        return bool(await publish_after(self._client, subject, value, revision or 0))

    async def delete(self, key: str) -> None:
        # A write may come between the look and the removal. Then it is that one which has to go.
        while _KEY.fullmatch(key) and (last := await self._last(key)):
            await self._remove(key, last.seq or 0)

    async def _remove(self, key: str, seq: int) -> None:
        """This overwrites the message's bytes."""
        stream = f"KV_{self._name(key)}"
        async with self._writing:
            with reaching(self._client), unless_gone():
                try:
                    await self._js.delete_msg(stream, seq)
                except APIError:  # one that is gone is refused like any other failure
                    await self._js.get_msg(stream, seq)
                    raise

    async def delete_many(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _PUTS_AT_ONCE):
            await asyncio.gather(*map(self.delete, keys[start : start + _PUTS_AT_ONCE]))

    async def destroy(self, keys: Sequence[str]) -> None:
        await self.delete_many(keys)

    async def keys(self, prefix: str) -> list[str]:
        for _ in range(_LISTING_ATTEMPTS):
            last = await self._last(f"{prefix}.>")
            entries = await self._listing(prefix)
            # In a cluster the listing may come from a server that is behind.
            if last is None or any((entry.revision or 0) >= (last.seq or 0) for entry in entries):
                for marker in (entry for entry in entries if entry.operation):
                    await self._remove(marker.key, marker.revision or 0)
                return sorted({entry.key for entry in entries if entry.operation is None})
            await asyncio.sleep(0.1)
        raise Unavailable("A server of the broker is behind the others. Try again shortly.")

    async def _listing(self, prefix: str) -> list[Bucket.Entry]:
        with reaching(self._client):
            watcher = await self._bucket(prefix).watch(f"{prefix}.>", meta_only=True)
            found = []
            try:
                while entry := await watcher.updates():  # type: ignore[no-untyped-call]
                    found.append(entry)
            finally:
                await watcher.stop()  # type: ignore[no-untyped-call]
        return found
