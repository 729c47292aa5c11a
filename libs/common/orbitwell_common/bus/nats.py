"""Request and reply over NATS.

A body larger than one message stays with its sender, who sends a ticket; the receiver fetches it part by part.
A responder that dies is noticed within seconds, since the requester probes it while it waits.
One that was paused does not start on a request whose sender has given up, since that could undo a later write.
"""

import asyncio
import time
from contextlib import suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from orbitwell_common.bus.port import NoResponder, Responder, Stop
from orbitwell_common.connections.nats import reaching
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime.worker import cancel, spawn

_PART = 960 * 1024
_TICKET = "Orbitwell-Parts"
_TICKET_SECONDS = 30
_PROBE = "Orbitwell-Probe"
_PROBE_SECONDS = 1.5
# A responder that has not yet begun may only be busy. One that has begun and gone is dead.
_PROBES_BEFORE_THE_START = 4
# Most requests are answered by then, and so need no subscription for probes.
_QUICK_SECONDS = 0.05
_SENT = "Orbitwell-Sent"
_STALE_SECONDS = 1.0
_DRAIN_SECONDS = 1.0


class NatsTransport:
    def __init__(self, client: Client, prefix: str) -> None:
        self._client = client
        self._prefix = prefix
        self._sender = ""
        self._awaited: set[str] = set()

    async def request(self, address: str, body: bytes, seconds: float) -> bytes:
        with reaching(self._client):
            if not self._sender:
                self._sender = self._client.new_inbox()
                await self._client.subscribe(self._sender, cb=self._say_if_awaited)
            probe_address = self._client.new_inbox()
            payload, headers = await self._pack(body)
            headers |= {_PROBE: probe_address, _SENT: f"{time.time():.2f} {self._sender}"}
            reply = asyncio.ensure_future(
                self._client.request(f"{self._prefix}.ask.{address}", payload, seconds, headers=headers)
            )
            self._awaited.add(probe_address)
            chances = _PROBES_BEFORE_THE_START
            try:
                while not (await asyncio.wait([reply], timeout=_PROBE_SECONDS))[0]:
                    chances = 1 if await self._is_at_work(probe_address) else chances - 1
                    if not chances and not reply.done():
                        raise Unavailable("A service stopped while answering. Try again; repeating a write is safe.")
                if not isinstance(reply.exception(), TimeoutError):
                    return await self._unpack(reply.result())
            except nats.errors.NoRespondersError:
                raise NoResponder from None
            finally:
                self._awaited.discard(probe_address)
                reply.cancel()
        raise TimeoutError

    async def _is_at_work(self, probe_address: str) -> bool:
        try:
            with suppress(TimeoutError):  # busy or paused, but still connected
                await self._client.request(probe_address, timeout=0.2)
        except nats.errors.NoRespondersError:
            return False
        return self._client.is_connected

    async def _say_if_awaited(self, asking: Msg) -> None:
        await self._client.publish(asking.reply, b"yes" if asking.data.decode() in self._awaited else b"")

    async def _is_awaited(self, headers: dict[str, str]) -> bool:
        """The age only says when to ask, so clocks that disagree cost a round trip and nothing else."""
        sent, _, sender = headers.get(_SENT, "").partition(" ")
        if not sender or time.time() - float(sent) < _STALE_SECONDS:
            return True
        try:
            return bool((await self._client.request(sender, headers[_PROBE].encode(), timeout=5)).data)
        except nats.errors.Error:
            return False

    async def respond(self, address: str, responder: Responder) -> Stop:
        async def receive(message: Msg) -> None:
            spawn(self._answer(message, responder))

        with reaching(self._client):
            subscription = await self._client.subscribe(f"{self._prefix}.ask.{address}", "responders", receive)
        with suppress(nats.errors.Error):  # then it is made again with the connection
            await self._client.flush()

        async def stop() -> None:
            """Requests that are already on their way are still answered."""
            with suppress(nats.errors.Error, TimeoutError):  # a closed connection has no subscriptions
                async with asyncio.timeout(_DRAIN_SECONDS):
                    if self._client.is_connected:
                        await subscription.drain()  # type: ignore[no-untyped-call]
            # Unless the drain went through, the client would make it again on its next connection.
            self._client._remove_sub(subscription._id)

        return stop

    async def _answer(self, request: Msg, responder: Responder) -> None:
        probes: list[asyncio.Task[None]] = []
        timer = asyncio.get_running_loop().call_later(
            _QUICK_SECONDS, lambda: probes.append(spawn(self._answer_probes((request.headers or {})[_PROBE])))
        )
        try:
            if await self._is_awaited(request.headers or {}):
                payload, headers = await self._pack(await responder(await self._unpack(request)))
                await self._client.publish(request.reply, payload, headers=headers or None)
        finally:
            timer.cancel()
            await cancel(probes)

    async def _answer_probes(self, address: str) -> None:
        with suppress(nats.errors.ConnectionClosedError):  # the process is stopping
            probes = await self._client.subscribe(address)
            try:
                async for probe in probes.messages:
                    await self._client.publish(probe.reply)
            finally:
                await probes.unsubscribe()

    async def _pack(self, body: bytes) -> tuple[bytes, dict[str, str]]:
        if len(body) <= _PART:
            return body, {}
        parts = await self._client.subscribe(self._client.new_inbox())
        starts = range(0, len(body), _PART)

        async def hand_over() -> None:
            try:
                for start in starts:
                    asking = await parts.next_msg(_TICKET_SECONDS)
                    await self._client.publish(asking.reply, body[start : start + _PART])
            finally:
                await parts.unsubscribe()

        spawn(hand_over())
        return b"", {_TICKET: f"{len(starts)} {parts.subject}"}

    async def _unpack(self, message: Msg) -> bytes:
        if not (ticket := (message.headers or {}).get(_TICKET)):
            return message.data
        count, subject = ticket.split()
        try:
            return b"".join([(await self._client.request(subject, timeout=10)).data for _ in range(int(count))])
        except nats.errors.NoRespondersError:
            raise Unavailable("A service stopped while sending. Try again.") from None
