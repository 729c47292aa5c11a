"""The key-value store on NATS.

An ordinary bucket refuses to have a message deleted, and keeps the bytes of a key that is. So keys under CONTENT live
in a second bucket, made by hand to allow it.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from nats.aio.client import Client
from nats.js import api, errors
from nats.js.kv import KV_OP
from nats.js.kv import KeyValue as Bucket

from orbitwell_common.broker import reaching, unless_gone
from orbitwell_common.errors import Unavailable
from orbitwell_common.kv.port import CONTENT, Entry
from orbitwell_common.streams import ensure_stream

_LISTING_ATTEMPTS = 20


class JetStreamKeyValue:
    def __init__(self, client: Client, prefix: str, bucket: Bucket, content: Bucket) -> None:
        self._client = client
        self._js = client.jetstream(timeout=5)
        self._prefix = prefix
        self._plain = bucket
        self._content = content

    @classmethod
    async def open(cls, client: Client, prefix: str, replicas: int = 1) -> "JetStreamKeyValue":
        plain = await _open_bucket(client, prefix, replicas)
        return cls(client, prefix, plain, await _open_bucket(client, _content_bucket(prefix), replicas))

    def _bucket(self, key: str) -> Bucket:
        return self._content if _is_content(key) else self._plain

    async def get(self, key: str) -> Entry | None:
        last = await self._last(key)
        if last is None or KV_OP in (last.headers or {}):
            return None
        return Entry(last.data or b"", last.seq or 0)

    async def _last(self, keys: str) -> api.RawStreamMsg | None:
        """Asked of the leader. The bucket's own `get` reads some outages as absence."""
        name = _content_bucket(self._prefix) if _is_content(keys) else self._prefix
        with reaching(self._client), unless_gone():
            return await self._js.get_last_msg(f"KV_{name}", f"$KV.{name}.{keys}")
        return None

    async def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        entries = await asyncio.gather(*map(self.get, keys))
        return {key: entry.value for key, entry in zip(keys, entries, strict=True) if entry}

    async def put(self, key: str, value: bytes) -> None:
        with reaching(self._client):
            await self._bucket(key).put(key, value)

    async def put_many(self, values: Mapping[str, bytes]) -> None:
        await asyncio.gather(*(self.put(key, value) for key, value in values.items()))

    async def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        bucket = self._bucket(key)
        with reaching(self._client), suppress(errors.KeyWrongLastSequenceError):
            await (bucket.create(key, value) if revision is None else bucket.update(key, value, revision))
            return True
        return False

    async def delete(self, key: str) -> None:
        with reaching(self._client):
            await self._bucket(key).delete(key)

    async def destroy(self, keys: Sequence[str]) -> None:
        for key in keys:
            if entry := await self.get(key):
                with reaching(self._client), unless_gone():
                    await self._js.delete_msg(f"KV_{_content_bucket(self._prefix)}", entry.revision)

    async def keys(self, prefix: str) -> list[str]:
        for _ in range(_LISTING_ATTEMPTS):
            last = await self._last(f"{prefix}.>")
            entries = await self._listing(prefix)
            # In a cluster the listing may come from a server that is behind.
            if last is None or any((entry.revision or 0) >= (last.seq or 0) for entry in entries):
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


async def _open_bucket(client: Client, name: str, replicas: int) -> Bucket:
    config = api.StreamConfig(
        name=f"KV_{name}",
        subjects=[f"$KV.{name}.>"],
        max_msgs_per_subject=1,
        discard=api.DiscardPolicy.NEW,
        storage=api.StorageType.FILE,
        num_replicas=replicas,
    )
    await ensure_stream(client, config)
    return Bucket(name, f"KV_{name}", f"$KV.{name}.", client.jetstream(timeout=5), direct=False)


def _is_content(key: str) -> bool:
    return key.partition(".")[0] == CONTENT


def _content_bucket(prefix: str) -> str:
    """No prefix holds a hyphen, so this is never another instance's bucket."""
    return f"{prefix}-{CONTENT}"
