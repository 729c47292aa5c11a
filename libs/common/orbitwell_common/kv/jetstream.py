"""The key-value store on NATS.

An ordinary bucket refuses to have a message deleted, and keeps the bytes of a key that is. So keys under CONTENT live
in a second bucket, made by hand to allow it.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from nats.aio.client import Client
from nats.js import api, errors
from nats.js.kv import KeyValue as Bucket

from orbitwell_common.broker import reaching
from orbitwell_common.kv.port import CONTENT, Entry


class JetStreamKeyValue:
    def __init__(self, client: Client, prefix: str, bucket: Bucket, content: Bucket) -> None:
        self._client = client
        self._js = client.jetstream(timeout=5)
        self._content_stream = f"KV_{_content_bucket(prefix)}"
        self._plain = bucket
        self._content = content

    @classmethod
    async def open(cls, client: Client, prefix: str) -> "JetStreamKeyValue":
        js, name = client.jetstream(timeout=5), _content_bucket(prefix)
        with reaching(client):
            try:
                bucket = await js.key_value(prefix)
            except errors.BucketNotFoundError:
                bucket = await js.create_key_value(bucket=prefix)
            try:
                content = await js.key_value(name)
            except errors.BucketNotFoundError:
                await js.add_stream(
                    name=f"KV_{name}",
                    subjects=[f"$KV.{name}.>"],
                    max_msgs_per_subject=1,
                    discard=api.DiscardPolicy.NEW,
                    storage=api.StorageType.FILE,
                )
                content = await js.key_value(name)
        return cls(client, prefix, bucket, content)

    def _bucket(self, key: str) -> Bucket:
        return self._content if key.partition(".")[0] == CONTENT else self._plain

    async def get(self, key: str) -> Entry | None:
        with reaching(self._client), suppress(errors.KeyNotFoundError):
            entry = await self._bucket(key).get(key)
            return Entry(entry.value or b"", entry.revision or 0)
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
                with reaching(self._client), suppress(errors.NotFoundError):
                    await self._js.delete_msg(self._content_stream, entry.revision)

    async def keys(self, prefix: str) -> list[str]:
        with reaching(self._client):
            watcher = await self._bucket(prefix).watch(f"{prefix}.>", ignore_deletes=True, meta_only=True)
            found = []
            try:
                while entry := await watcher.updates():  # type: ignore[no-untyped-call]
                    found.append(entry.key)
            finally:
                await watcher.stop()  # type: ignore[no-untyped-call]
        return sorted(found)


def _content_bucket(prefix: str) -> str:
    """No prefix holds a hyphen, so this is never another instance's bucket."""
    return f"{prefix}-{CONTENT}"
