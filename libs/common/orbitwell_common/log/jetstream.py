"""The log on NATS JetStream: one stream for facts and one for observations."""

import asyncio
import itertools
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.js import api

from orbitwell_common.connections.nats import reaching, unless_gone
from orbitwell_common.connections.streams import ensure_stream, publish_after
from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.domain.ids import new_id
from orbitwell_common.log.inbox import Inbox, ReaderLost
from orbitwell_common.log.port import FORMAT, Fenced, Record, Retention, Stream, Subject, check_format

_READ_ATTEMPTS = 20
_PULL_MESSAGES = 256
# Each service follows every partition, and so renews those pulls seldom.
_PULL_SECONDS, _FOLLOWING_PULL_SECONDS = 1.0, 10.0


class JetStreamLog:
    def __init__(self, client: Client, prefix: str, check_room: Callable[[], None]) -> None:
        self.identity = ""
        self._client = client
        self._js = client.jetstream(timeout=5)
        self._prefix = prefix
        self._check_room = check_room
        self._inboxes: defaultdict[tuple[Stream, int | None], set[Inbox]] = defaultdict(set)

    @classmethod
    async def open(
        cls,
        client: Client,
        prefix: str,
        retention: Retention,
        check_room: Callable[[], None] = lambda: None,
        replicas: int = 1,
    ) -> "JetStreamLog":
        """`check_room` raises when the broker's disk, if it is ours to see, is nearly full."""
        log = cls(client, prefix, check_room)
        facts = await ensure_stream(client, log._config("facts", replicas))
        mark = re.fullmatch(r"Orbitwell log, format (\d+), id (\w+)", facts.description or "")
        if mark is None:
            raise CannotStart(f"The stream {facts.name} is not an Orbitwell log. Set another ORBITWELL_NATS_PREFIX.")
        check_format(int(mark[1]), f"the stream {facts.name}")
        log.identity = mark[2]
        bounded = log._config("observations", replicas).evolve(max_age=retention.seconds, max_bytes=retention.size)
        await ensure_stream(client, bounded, "max_age", "max_bytes")
        return log

    def _config(self, stream: Stream, replicas: int) -> api.StreamConfig:
        return api.StreamConfig(
            name=self._name(stream),
            description=f"Orbitwell log, format {FORMAT}, id {new_id()}",
            subjects=[self._subject(stream)],
            storage=api.StorageType.FILE,
            num_replicas=replicas,
        )

    def _name(self, stream: Stream) -> str:
        return f"{self._prefix}_{stream}".upper()

    def _subject(self, stream: Stream, partition: int | None = None, writer: str | None = None) -> str:
        return f"{self._prefix}.{stream}.{'*' if partition is None else partition}.{writer or '*'}"

    async def append(self, subject: Subject, bodies: Sequence[bytes], after: int | None = None) -> int:
        self._check_room()
        name, last = self._subject(*subject), after or 0
        # One at a time: each fence names the place of the event before, which only the broker can assign.
        for body in bodies:
            if after is None:
                with reaching(self._client):
                    last = (await self._js.publish(name, body)).seq
            elif stored := await publish_after(self._client, name, body, last):
                last = stored
            else:
                raise Fenced
        return last

    async def head(self, stream: Stream, partition: int | None = None, writer: str | None = None) -> int:
        with reaching(self._client), unless_gone():
            last = await self._js.get_last_msg(self._name(stream), self._subject(stream, partition, writer))
            for inbox in self._inboxes[stream, partition]:
                inbox.expect(last.seq or 0)
            return last.seq or 0
        return 0

    async def get(self, stream: Stream, seq: int) -> bytes | None:
        with reaching(self._client), unless_gone():
            return (await self._js.get_msg(self._name(stream), seq)).data if seq else None
        return None

    async def get_many(self, stream: Stream, seqs: Sequence[int]) -> list[Record]:
        bodies = await asyncio.gather(*(self.get(stream, seq) for seq in seqs))
        return sorted(Record(seq, body) for seq, body in zip(seqs, bodies, strict=True) if body)

    async def read(
        self, stream: Stream, after: int = 0, *, partition: int | None = None, follow: bool = False
    ) -> AsyncGenerator[list[Record], None]:
        head = 0 if follow else await self.head(stream, partition)
        for _ in itertools.count() if follow else range(_READ_ATTEMPTS):
            try:
                with reaching(self._client):
                    async with aclosing(self._consume(stream, after, partition, follow)) as batches:
                        async for batch in batches:
                            after = batch[-1].seq
                            yield batch
                # In a cluster the consumer may sit on a server that is behind, and takes its own end for the log's.
                if after >= head or await self.head(stream, partition) <= after:
                    return
            except ReaderLost:
                pass
            except Unavailable:
                if not follow:
                    raise
            await asyncio.sleep(0.1)
        raise Unavailable("A server of the broker is behind the others, or keeps dropping a reader. Try again shortly.")

    async def _consume(
        self, stream: Stream, after: int, partition: int | None, follow: bool
    ) -> AsyncGenerator[list[Record], None]:
        """Pull from a throwaway consumer, handing over each event as it arrives.

        The client's own `fetch` waits to fill its batch, which would add its timeout to every read barrier.
        """
        name = self._name(stream)
        consumer = await self._js.add_consumer(
            name,
            api.ConsumerConfig(
                deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
                opt_start_seq=after + 1,
                filter_subject=None if partition is None else self._subject(stream, partition),
                ack_policy=api.AckPolicy.NONE,
                inactive_threshold=30,
                mem_storage=True,
                num_replicas=1,
            ),
        )
        seconds = _FOLLOWING_PULL_SECONDS if follow and partition is not None else _PULL_SECONDS
        pull = msgspec.json.encode({"batch": _PULL_MESSAGES, "max_bytes": 16 << 20, "expires": int(seconds * 1e9)})
        delivered, owed, pending = 0, 0, consumer.num_pending
        inbox = Inbox(self._client, after, after + (pending or 0), seconds)
        subscription = await self._client.subscribe(self._client.new_inbox(), cb=inbox.messages.put)
        self._inboxes[stream, partition].add(inbox)
        try:
            while follow or pending:
                if not owed:
                    owed = _PULL_MESSAGES
                    await self._client.publish(
                        f"$JS.API.CONSUMER.MSG.NEXT.{name}.{consumer.name}", pull, subscription.subject
                    )
                batch: list[Record] = []
                while owed and (not batch or not inbox.messages.empty()):
                    message = await inbox.next()
                    if status := (message.headers or {}).get("Status"):
                        if status not in ("408", "409") or "Deleted" in str(message.headers):
                            raise ReaderLost
                        # 408 is a pull that found nothing more; 409 one that reached its size.
                        owed, pending = 0, 0 if status == "408" else pending
                        continue
                    metadata = message.metadata
                    delivered, owed, pending = delivered + 1, owed - 1, metadata.num_pending
                    if metadata.sequence.consumer != delivered:
                        raise ReaderLost
                    inbox.position = metadata.sequence.stream
                    batch.append(Record(inbox.position, message.data))
                if batch:
                    yield batch
        finally:
            self._inboxes[stream, partition].discard(inbox)
            with suppress(nats.errors.Error):  # the broker drops an idle consumer by itself
                await subscription.unsubscribe()
                await self._client.publish(
                    f"$JS.API.CONSUMER.DELETE.{name}.{consumer.name}", reply=subscription.subject
                )

    async def destroy(self, stream: Stream, seqs: Sequence[int]) -> None:
        name = self._name(stream)
        for seq in seqs:
            with reaching(self._client), unless_gone():
                await self._js.get_msg(name, seq)  # deleting one that is gone is refused like any other failure
                # Unlike a purge, this overwrites the bytes.
                await self._js.delete_msg(name, seq)
