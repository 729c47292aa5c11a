"""Making the JetStream streams that hold the log and the key-value store, and writing to them on a condition."""

import asyncio
import time

from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from orbitwell_common.connections.nats import reaching
from orbitwell_common.domain.errors import CannotStart, DiskFull, Unavailable

_NAME_IN_USE = 10058
_NOT_A_CLUSTER = 10074
_WRONG_LAST_SEQUENCE = (10071, 10164)
# A cluster that has just started, or has lost a leader, takes a while to elect one.
_ELECTION_SECONDS = 40


async def ensure_stream(client: Client, wanted: api.StreamConfig, *kept_in_step: str) -> api.StreamConfig:
    """The stream's configuration. One that exists keeps its own, but for the named fields and too few replicas."""
    deadline = time.monotonic() + _ELECTION_SECONDS
    while True:
        try:
            with reaching(client):
                return await _ensure(client.jetstream(timeout=3), wanted, kept_in_step)
        except Unavailable as error:
            if isinstance(error, DiskFull) or time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.25)


async def _ensure(js: JetStreamContext, wanted: api.StreamConfig, kept_in_step: tuple[str, ...]) -> api.StreamConfig:
    assert wanted.name
    try:
        try:
            found = (await js.stream_info(wanted.name)).config
        except NotFoundError:
            await js.add_stream(wanted)
            found = (await js.stream_info(wanted.name)).config
        changes = {name: getattr(wanted, name) for name in kept_in_step}
        changes["num_replicas"] = max(found.num_replicas or 1, wanted.num_replicas or 1)
        if found.evolve(**changes) != found:
            # The window for duplicates may not exceed the age, and none has the server choose.
            found = (await js.update_stream(found.evolve(duplicate_window=0, **changes))).config
        return found
    except APIError as error:
        if error.err_code == _NOT_A_CLUSTER:
            raise CannotStart(
                f"ORBITWELL_NATS_REPLICAS is {wanted.num_replicas}, and this NATS is not a cluster."
            ) from None
        if error.err_code == _NAME_IN_USE:  # another service was first
            return (await js.stream_info(wanted.name)).config
        raise


async def publish_after(client: Client, subject: str, body: bytes, last: int) -> int | None:
    """The message's place, or None if `last` is not the place of the subject's last message (0 for none)."""
    headers = {"Nats-Expected-Last-Subject-Sequence": str(last)}
    with reaching(client):
        try:
            return (await client.jetstream(timeout=5).publish(subject, body, headers=headers)).seq
        except APIError as error:
            if error.err_code in _WRONG_LAST_SEQUENCE:
                return None
            raise
