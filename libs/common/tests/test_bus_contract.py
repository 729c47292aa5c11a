import asyncio
import random

import pytest

from orbitwell_common import telemetry
from orbitwell_common.bus.typed import address, responder
from orbitwell_common.domain.errors import NotFound, OrbitwellError, Unavailable
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.messages.base import Request


class Echo(Request[bytes], frozen=True):
    service, patience = "echo", 3.0

    body: bytes = b""


async def answer_with(host, handler):
    return await host.bus.transport.respond(address("echo", partition_of("s")), responder("echo", {Echo: handler}))


async def echo(space, request):
    return space.encode() + request.body


@pytest.mark.parametrize("size", [0, 1_000_000, 9_000_000])
async def test_a_request_and_its_reply_cross_whatever_their_size(host, size):
    await answer_with(host, echo)
    body = random.Random(size).randbytes(size)
    assert await host.bus.ask("s", Echo(body)) == b"s" + body


async def test_requests_are_handled_side_by_side(host):
    barrier = asyncio.Barrier(5)

    async def meet(_space, request):
        await barrier.wait()
        return request.body

    await answer_with(host, meet)
    sent = [b"%d" % number for number in range(5)]
    assert await asyncio.gather(*(host.bus.ask("s", Echo(body)) for body in sent)) == sent


async def test_an_error_keeps_its_kind_and_message(host):
    async def refuse(_space, _request):
        raise NotFound("No such thing.")

    await answer_with(host, refuse)
    with pytest.raises(NotFound, match="No such thing"):
        await host.bus.ask("s", Echo())


async def test_a_bug_is_reported_without_the_text_that_it_choked_on(host, capsys):
    async def crash(_space, _request):
        raise ValueError("private words")

    await answer_with(host, crash)
    with pytest.raises(OrbitwellError, match="echo service failed") as raised:
        await host.bus.ask("s", Echo())
    printed = "".join(capsys.readouterr())
    assert "ValueError" in printed
    assert "private words" not in printed + str(raised.value)


async def test_a_service_that_has_stopped_is_named(host):
    await (await answer_with(host, echo))()
    with pytest.raises(Unavailable, match="echo service is not running"):
        await host.bus.ask("s", Echo())


async def test_a_hung_service_is_given_up_on(host):
    release = asyncio.Event()

    async def hang(_space, _request):
        await release.wait()
        return b""

    await answer_with(host, hang)
    with pytest.raises(Unavailable, match="did not answer in 3 s"):
        await host.bus.ask("s", Echo())
    release.set()


async def test_the_trace_crosses_with_the_request(host):
    async def tell_trace(_space, _request):
        return telemetry.current_trace().encode()

    await answer_with(host, tell_trace)
    with telemetry.span("test", f"00-{'ab' * 16}-{'cd' * 8}-01"):
        assert b"ab" * 16 in await host.bus.ask("s", Echo())
