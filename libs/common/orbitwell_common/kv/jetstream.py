"""The key-value store on NATS."""

from contextlib import suppress

from nats.aio.client import Client
from nats.js import errors
from nats.js.kv import KeyValue as Bucket

from orbitwell_common.broker import reaching
from orbitwell_common.kv.port import Entry


class JetStreamKeyValue:
    def __init__(self, client: Client, bucket: Bucket) -> None:
        self._client = client
        self._bucket = bucket

    @classmethod
    async def open(cls, client: Client, prefix: str) -> "JetStreamKeyValue":
        js = client.jetstream(timeout=5)
        with reaching(client):
            try:
                return cls(client, await js.key_value(prefix))
            except errors.BucketNotFoundError:
                return cls(client, await js.create_key_value(bucket=prefix))

    async def get(self, key: str) -> Entry | None:
        with reaching(self._client), suppress(errors.KeyNotFoundError):
            entry = await self._bucket.get(key)
            return Entry(entry.value or b"", entry.revision or 0)
        return None

    async def put(self, key: str, value: bytes) -> None:
        with reaching(self._client):
            await self._bucket.put(key, value)

    async def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        with reaching(self._client), suppress(errors.KeyWrongLastSequenceError):
            await (self._bucket.create(key, value) if revision is None else self._bucket.update(key, value, revision))
            return True
        return False

    async def delete(self, key: str) -> None:
        with reaching(self._client):
            await self._bucket.delete(key)

    async def keys(self, prefix: str) -> list[str]:
        with reaching(self._client):
            watcher = await self._bucket.watch(f"{prefix}.>", ignore_deletes=True, meta_only=True)
            found = []
            try:
                while entry := await watcher.updates():  # type: ignore[no-untyped-call]
                    found.append(entry.key)
            finally:
                await watcher.stop()  # type: ignore[no-untyped-call]
        return sorted(found)
