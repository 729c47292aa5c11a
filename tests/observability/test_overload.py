import asyncio
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from orbitwell_common.bus.typed import address, responder
from orbitwell_common.domain.errors import Overloaded
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.messages.base import Done, Request
from orbitwell_common.messages.upkeep import Scrub
from orbitwell_common.runtime.overload import serving_request
from tests.observability.conftest import GATEWAY_QUEUE, SERVICE_QUEUE
from tests.support import child_processes, eventually, soon

pytestmark = pytest.mark.slow

CROWD = 6 * SERVICE_QUEUE
WRITES = {
    "ingest": ("memories", lambda n, _: {"text": f"Note {n}."}, "MemoryRemembered"),
    "recall": ("recall", lambda n, _: {"query": f"the starter {n}"}, "RecallPerformed"),
    "gate": ("candidates", lambda n, _: {"text": f"ok {n}"}, "CandidateOffered"),
    "gravity-updater": ("feedback", lambda n, id: {"query": f"starter {n}", "used": [id]}, "FeedbackGiven"),
    "reflection": ("reminders", lambda n, _: {"title": f"Reminder {n}"}, "ReminderSet"),
    "dream": ("darkroom", lambda n, _: {"note": f"Draft {n}"}, "DraftWritten"),
}


def logged(space, kind):
    return sum(event["type"] == kind for event in space.call("GET", "events", limit=500)["items"])


def assert_refused(response, setting):
    assert (response.status_code, response.headers["Retry-After"]) == (429, "1")
    assert f"`{setting}`" in response.json()["error"]["message"]


def assert_upkeep_answers(watched, space, id):
    watched.wait_until_ready(30)
    for path in ("/healthz", "/metrics", "/api/v1/system", "/api/v1/tokens"):
        assert watched.http.get(path).status_code == 200, path
    assert space.attempt("DELETE", f"memories/{id}", erase=True).is_success


@contextmanager
def slow_uploads(watched, path, count, size=100):
    """Clients that have sent their headers, and have yet to send their bodies."""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: {watched.http.headers['Authorization']}\r\n"
    with ExitStack() as stack:
        for _ in range(count):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", watched.port)))
            client.sendall(f"{head}Content-Length: {size}\r\n\r\n".encode())
        yield
    eventually(lambda: watched.metric("gateway", "queue_length") == 0)


@pytest.mark.parametrize("service", WRITES)
def test_a_crowded_service_refuses_some_and_writes_exactly_the_others(watched, space, service):
    path, fields, event = WRITES[service]
    id = space.remember("The rye starter is fed on Sundays.")
    written, refusals = logged(space, event), watched.metric(service, "refusals_total")
    # Paused until the whole crowd has gathered, so that it comes at once however slow the machine is.
    os.kill(process := child_processes(watched)[service], signal.SIGSTOP)
    with ThreadPoolExecutor(CROWD) as pool:
        try:
            asked = [pool.submit(space.attempt, "POST", path, **fields(n, id)) for n in range(CROWD)]
            eventually(lambda: watched.metric("gateway", "queue_length", queue="api") == CROWD)
        finally:
            os.kill(process, signal.SIGCONT)
    refused = [response for each in asked if not (response := each.result()).is_success]
    assert 0 < len(refused) <= CROWD - SERVICE_QUEUE
    for response in refused:
        assert_refused(response, "service_queue")
    assert logged(space, event) - written == CROWD - len(refused)
    assert watched.metric(service, "refusals_total") - refusals == len(refused)
    assert space.attempt("POST", path, **fields(CROWD, id)).is_success


def test_a_full_service_still_answers_upkeep_and_erases_and_chats_go_on_without_it(watched, space, llm_may_answer):
    id, reminder = space.remember("A secret."), space.call("POST", "reminders", title="Water the fern")["id"]
    elsewhere = watched.space(f"{space.name}-busy")
    elsewhere.remember("I am allergic to peanuts.")  # something to draw a portrait from
    elsewhere.state()
    llm_may_answer.clear()
    with ThreadPoolExecutor(SERVICE_QUEUE) as pool:
        try:
            elsewhere.call("POST", "grow", text="Waiting for the model.")
            waiting = [pool.submit(elsewhere.attempt, "POST", "jobs/portraits") for _ in range(SERVICE_QUEUE)]
            eventually(lambda: watched.metric("reflection", "queue_length") == SERVICE_QUEUE)
            assert_refused(space.attempt("GET", "reminders"), "service_queue")
            eventually(lambda: watched.probe("reflection", "/readyz").is_success)
            assert_upkeep_answers(watched, space, id)
            assert space.attempt("DELETE", f"reminders/{reminder}").is_success
            omitted = watched.metric("gateway", "omissions_total", cause="overloaded")
            assert watched.chat(space, "Good morning, how are you?").is_success
            assert watched.metric("gateway", "omissions_total", cause="overloaded") == omitted + 1
        finally:
            llm_may_answer.set()
    assert all(each.result().is_success for each in waiting)
    eventually(lambda: watched.metric("gateway", "chat_writes_waiting") == 0)
    assert len(space.call("GET", "turns")["items"]) == 2


def test_a_full_gateway_refuses_that_kind_of_request_alone_and_writes_nothing(watched, space):
    id = space.remember("A secret.")
    with slow_uploads(watched, f"/api/v1/spaces/{space.name}/memories", GATEWAY_QUEUE):
        eventually(lambda: watched.metric("gateway", "queue_length", queue="api") == GATEWAY_QUEUE)
        assert_refused(space.attempt("POST", "memories", text="One too many."), "gateway_queue")
        assert logged(space, "MemoryRemembered") == 1
        assert_upkeep_answers(watched, space, id)
        assert watched.chat(space, "Good morning.").is_success
    assert not space.call("POST", "memories", text="One too many.")["duplicate"]


def test_large_bodies_take_more_places_and_a_chat_is_refused_in_its_own_protocol(watched, space, upstream):
    with slow_uploads(watched, "/v1/chat/completions", 2, size=15 * 2**20):
        eventually(lambda: watched.metric("gateway", "queue_length", queue="chat") == GATEWAY_QUEUE)
        seen, response = len(upstream.seen), watched.chat(space, "Good morning.")
    assert_refused(response, "gateway_queue")
    assert (response.json()["error"]["type"], len(upstream.seen)) == ("rate_limit_error", seen)


class Read(Request[Done], frozen=True):
    service = "full"


class Hold(Read, frozen=True):
    pass


class Write(Request[Done], frozen=True):
    service, writes = "free", True


class Relay(Request[Done], frozen=True):
    service = "free"


async def test_what_has_been_let_in_is_never_refused_half_way(host):
    held, release = [], asyncio.Event()

    async def done(_space, _request):
        return Done()

    async def hold(_space, _request):
        held.append(1)
        await release.wait()
        return Done()

    async def is_held():
        return bool(held)

    full = responder("full", {Read: done, Hold: hold, Scrub: done}, limit=1)
    free = responder("free", {Write: done, Relay: lambda space, _: host.bus.ask(space, Read())})
    for at, respond in [
        (address("full", partition_of("s")), full),
        (address("free", partition_of("s")), free),
        (address("free", partition_of("s"), writer=True), free),
    ]:
        await host.bus.transport.respond(at, respond)
    holding = asyncio.create_task(host.bus.ask("s", Hold()))
    await soon(is_held)
    with serving_request(refusable=True):
        assert await host.bus.ask("s", Relay())
        assert await host.bus.ask("s", Scrub(), "full")
        with pytest.raises(Overloaded):
            await host.bus.ask("s", Read())
        await host.bus.ask("s", Write())
        assert await host.bus.ask("s", Read())
    release.set()
    await holding
