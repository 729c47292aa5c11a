"""One `orbitwell up` with everything switched on: export, metrics ports, small queues, a chat provider and an LLM."""

import json
import secrets
import socket
import threading
from contextlib import ExitStack, suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.instance import Instance
from benchmarks.provider import provider
from orbitwell_instance.wiring import SERVICES
from tests.chat.provider import Provider
from tests.observability.collector import Collector

GATEWAY_QUEUE, SERVICE_QUEUE = 32, 4
UPSTREAM_KEY, LLM_KEY = "sk-upstream-83c1f7d2", "sk-llm-51be90aa"
TAGGING = {"title": "A note", "tags": [], "domain": "life", "valence": 0.5, "arousal": 0.3}


def free_ports(count):
    """The first of so many in a row, below those that the system hands out."""
    while True:
        first = 20_000 + secrets.randbelow(10_000)
        with suppress(OSError), ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def total(text, name, **labels):
    """The sum of a metric's samples that have these labels."""
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


class Watched(Instance):
    def __init__(self, data, collector_url, upstream_url, llm_url):
        self.ports = {name: port for port, name in enumerate(SERVICES, free_ports(len(SERVICES)))}
        self.probes = httpx.Client(trust_env=False, timeout=30)
        super().__init__(data, "up")
        self.configure(metrics_port=self.ports[SERVICES[0]], gateway_queue=GATEWAY_QUEUE, service_queue=SERVICE_QUEUE)
        self.configure(upstream_url=upstream_url, upstream_key=UPSTREAM_KEY, llm_url=llm_url, llm_key=LLM_KEY)
        self.configure(log_level="debug", log_format="json", gateway=json.dumps({"deadline_seconds": 20}))
        self.environment = {name: value for name, value in self.environment.items() if not name.startswith("OTEL_")}
        self.environment |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector_url,
            "OTEL_EXPORTER_OTLP_HEADERS": "x-key=for-the-collector",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
        }

    def probe(self, service, path):
        return self.probes.get(f"http://127.0.0.1:{self.ports[service]}{path}")

    def metric(self, of, name, **labels):
        return total(self.probe(of, "/metrics").text, f"orbitwell_{name}", **labels)

    def chat(self, space, text, headers=None, **fields):
        body = {"model": "gpt", "messages": [{"role": "user", "content": text}]} | fields
        headers = {"X-Orbitwell-Space": space.name} | (headers or {})
        return self.http.post("/v1/chat/completions", json=body, headers=headers)


@pytest.fixture(scope="package")
def collector():
    return Collector()


@pytest.fixture(scope="package")
def upstream():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="package")
def llm_may_answer():
    (event := threading.Event()).set()
    return event


@pytest.fixture(scope="package")
def watched(collector, upstream, llm_may_answer, tmp_path_factory):
    def tag(_path, _headers, _body):
        llm_may_answer.wait(120)
        usage = {"prompt_tokens": 40, "completion_tokens": 9}
        return 200, {"choices": [{"message": {"content": json.dumps(TAGGING)}}], "usage": usage}

    data = tmp_path_factory.mktemp("watched") / "data"
    with collector.over_http() as url, provider(tag) as llm, Watched(data, url, upstream.url, llm) as instance:
        yield instance


@pytest.fixture
def space(watched):
    return watched.space(f"space-{secrets.token_hex(6)}")
