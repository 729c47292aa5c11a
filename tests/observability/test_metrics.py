import asyncio
import os
import signal
import socket
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Histogram

from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.messages.upkeep import Readiness
from orbitwell_common.runtime import roster
from orbitwell_common.settings import Settings
from orbitwell_common.telemetry import metrics, readings, vitals
from orbitwell_gateway.admin.system import GetSystem, report_system
from orbitwell_instance.monitoring import watched as watching
from orbitwell_instance.wiring import SERVICES
from tests.observability.conftest import free_ports, total
from tests.support import child_processes, eventually, soon

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("service", SERVICES)
def test_each_process_answers_for_itself_without_a_token(watched, service):
    assert watched.probe(service, "/healthz").json() == {"status": "ok"}
    eventually(lambda: watched.probe(service, "/readyz").json() == {"ready": True})
    eventually(lambda: watched.metric(service, "ready") == watched.metric(service, "ready", service=service) == 1)
    assert watched.probe(service, "/api/v1/tokens").json()["error"]["code"] == "not_found"


@pytest.mark.parametrize("path", ["/metrics", "/api/v1/system"])
def test_the_instances_figures_are_the_owners_alone(watched, path):
    token = watched.http.post("/api/v1/tokens", json={}).json()["token"]
    statuses = [watched.http.get(path, headers={"Authorization": each}).status_code for each in ("", f"Bearer {token}")]
    assert statuses == [401, 403]


def test_the_gateway_gathers_what_every_process_counts(watched, space):
    id = space.remember("My cat is called Komugi.")
    before = watched.http.get("/metrics").text
    space.ambient("What is my cat called?")
    space.ambient("thanks!")
    space.call("POST", "feedback", query="the dog", wrong=[id])
    space.attempt("GET", "memories/nothing")
    after = watched.http.get("/metrics").text

    def rise(name, **labels):
        return total(after, f"orbitwell_{name}", **labels) - total(before, f"orbitwell_{name}", **labels)

    assert after.count("\norbitwell_ready{") == len(SERVICES)
    assert rise("http_requests_total", route="POST /api/v1/spaces/{space}/ambient", status="200") == 2
    assert rise("request_seconds_count", service="gate", request="Ambient") == 2
    assert rise("requests_total", service="recall", request="GetMemory", outcome="not_found") == 1
    assert (rise("gate_decisions_total", reason="admitted"), rise("gate_decisions_total", reason="filler")) == (1, 1)
    assert rise("field_feedback_total", verdict="wrong") == 1
    assert rise("field_mass_count") >= 1


def test_the_system_report_adds_up_a_chat(watched, space):
    def figures():
        report = watched.http.get("/api/v1/system").json()
        use = next((each for each in report["providers"] if each["upstream"] != "llm"), {"calls": {}})
        cache = next((each for each in report["caches"] if each["name"] == "provider_prompt"), {})
        shares = [cache.get("hits", 0), cache.get("misses", 0)]
        tokens = [use.get(f"{kind}_tokens", 0) for kind in ("prompt", "cached", "completion")]
        return report, [report["gate"].get("admitted", 0), use["calls"].get("completed", 0), *shares, *tokens]

    space.remember("My cat is called Komugi.")
    _, before = figures()
    assert watched.chat(space, "What is my cat called?").is_success
    report, after = figures()
    assert [new - old for old, new in zip(before, after, strict=True)] == [1, 1, 20, 10, 30, 20, 7]
    assert {each["name"]: len(each["replicas"]) for each in report["services"]} == dict.fromkeys(SERVICES, 1)
    chats = next(each for each in report["routes"] if each["name"] == "POST /v1/chat/completions")
    assert 0 < chats["p50_ms"] <= chats["p95_ms"]


def test_a_hung_replica_is_shown_as_such_beside_the_rest(watched):
    watched.wait_until_ready()
    os.kill(dream := child_processes(watched)["dream"], signal.SIGSTOP)
    try:
        services = {each["name"]: each for each in watched.http.get("/api/v1/system").json()["services"]}
    finally:
        os.kill(dream, signal.SIGCONT)
    assert [name for name, each in services.items() if not each["ready"]] == ["dream"]
    assert [each["problem"] for each in services["dream"]["replicas"]] == ["It does not answer."]


async def test_a_roll_call_finds_each_replica_and_forgets_one_that_has_long_been_dead(open_nats_host):
    async with open_nats_host("asker") as asker, open_nats_host("one") as one, open_nats_host("two") as two:

        async def found(host=asker):
            return [(each.id, bool(each.report)) for each in await roster.gather_reports(host, "gateway")][1:]

        async def both():
            return await found() == [("one", True), ("two", True)]

        async with roster.enrolled(one, "gate"):
            async with roster.enrolled(two, "gate"):
                await soon(both)
                signed = await asker.kv.get("replicas.gate.two")
            assert await found() == [("one", True)]
            await asker.kv.put("replicas.gate.two", signed.value)  # as a crash leaves it
            assert await found() == [("one", True), ("two", False)]
            assert await found(replace(asker, clock=lambda: asker.clock() + timedelta(minutes=3))) == [("one", True)]
            assert await found() == [("one", True)]


async def test_a_gateway_without_its_broker_says_why_it_sees_nobody(open_nats_host):
    async with open_nats_host() as host:
        pass
    with vitals.shown("gateway", vitals.serving):
        gateway, *others = (await report_system(host, INSTANCE, GetSystem())).services
    assert "cannot reach the broker" in gateway.replicas[0].problem
    assert gateway.ready and not any(each.ready for each in others)


async def test_a_process_is_alive_throughout_and_ready_only_while_started_and_caught_up(tmp_path):
    settings, seen = Settings(data=tmp_path, metrics_port=free_ports(1)), []
    examinations = [Readiness(True, 9, 9)]

    async def examine():
        if isinstance(found := examinations[-1], Exception):
            raise found
        return vitals.Vitals(found)

    async def look():
        seen.append([(await http.get(path)).status_code for path in ("/healthz", "/readyz")])

    @asynccontextmanager
    async def running():
        await look()
        with vitals.shown("probed", examine):
            yield
            await look()

    async with (
        httpx.AsyncClient(base_url=f"http://127.0.0.1:{settings.metrics_port}", trust_env=False) as http,
        watching(running(), settings, "probed"),
    ):
        await look()
        examinations.append(Readiness(False, 9, 14))
        await look()
        assert total((await http.get("/metrics")).text, "orbitwell_projection_lag_events", service="probed") == 5
        examinations.append(Unavailable("The broker is down."))
        await look()
        examinations.append(Readiness(True, 14, 14))
    assert seen == [[200, 503], [200, 200], [200, 503], [200, 503], [200, 503]]


async def test_a_metrics_port_that_is_taken_is_named_before_anything_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CannotStart, match="another `metrics_port`"):
        async with watching(asyncio.Lock(), Settings(data=tmp_path, metrics_port=taken.getsockname()[1])):
            pass


def test_what_callers_send_makes_no_new_series_and_loses_no_count(watched):
    def after_asking(numbers):
        for number in numbers:
            watched.http.get(f"/api/v1/spaces/s{number}/turns/{number}")
            watched.http.get(f"/nowhere/{number}")
            watched.http.get(f'/api/v1/spaces/s{number}/memories/"{number}')
        text = watched.http.get("/metrics").text
        missed = [line for line in text.splitlines() if line.startswith("orbitwell_http_req") and '"404"' in line]
        return len(missed), total(text, "orbitwell_http_requests_total", status="404")

    (series, count), later = after_asking([0]), after_asking(range(1, 31))
    assert later == (series, count + 60)


@given(st.lists(st.sampled_from(metrics.SECONDS) | st.floats(0, 200), min_size=1), st.floats(0.01, 1))
def test_buckets_count_what_is_at_or_below_their_bound_and_a_quantile_lies_in_the_right_one(times, share):
    histogram = Histogram("wait_seconds", "Waits.", registry=(registry := CollectorRegistry()), buckets=metrics.SECONDS)
    for time in times:
        histogram.observe(time)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(readings, "REGISTRY", registry)
        (reading,) = readings.take()
    text = readings.exposition([({"process": '"odd\n'}, [reading])]).decode()
    for bound in (0.001, 0.25, 120.0):
        counted = total(text, "wait_seconds_bucket", le=str(bound), process='"odd\n')
        assert counted == sum(time <= bound for time in times)
    exact = next(time for rank, time in enumerate(sorted(times), 1) if rank >= share * len(times))
    low = max(bound for bound in (0, *metrics.SECONDS) if bound < exact or not bound)
    high = min((bound for bound in metrics.SECONDS if bound >= exact), default=low)
    buckets = {float(labels["le"]): count for _, labels, count in reading.samples if "le" in labels}
    assert low <= readings.quantile(share, buckets) <= high * (1 + 1e-9)
