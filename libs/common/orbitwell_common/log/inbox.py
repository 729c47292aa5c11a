"""Where the messages of one JetStream consumer arrive, and noticing that the consumer has been lost."""

import asyncio

from nats.aio.client import Client
from nats.aio.msg import Msg

# What is in the log and has been asked for arrives within this time, unless its consumer is gone.
_LATE_SECONDS = 2.0


class ReaderLost(Exception):
    """A consumer lives in one server's memory. If it is gone or has skipped, a new one goes on from its place."""


class Inbox:
    """An idle reader waits long and costs nothing. Its patience is short once the log is known to hold more."""

    def __init__(self, client: Client, position: int, head: int, pull_seconds: float) -> None:
        self.position = position
        self.messages: asyncio.Queue[Msg] = asyncio.Queue()
        self._client = client
        self._reconnects = client.stats["reconnects"]
        self._head = head
        self._longest = pull_seconds + 1
        self._waiting: asyncio.Timeout | None = None

    def expect(self, head: int) -> None:
        self._head = head
        if self._waiting and not self._waiting.expired() and (when := self._waiting.when()):
            self._waiting.reschedule(min(when, self._deadline()))

    async def next(self) -> Msg:
        if not self.messages.empty():
            return self.messages.get_nowait()
        try:
            async with asyncio.timeout_at(self._deadline()) as self._waiting:
                return await self.messages.get()
        except TimeoutError:
            raise ReaderLost from None
        finally:
            self._waiting = None

    def _deadline(self) -> float:
        now = asyncio.get_running_loop().time()
        if self._client.stats["reconnects"] != self._reconnects:  # its pull went with the connection
            return now
        return now + (_LATE_SECONDS if self._head > self.position else self._longest)
