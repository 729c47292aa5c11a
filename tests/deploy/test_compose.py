"""The compose file, read by Compose itself. No container is run: its commands are, on loopback."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from benchmarks.instance import COMMAND, Space, clean_environment
from orbitwell_common.settings import Settings
from orbitwell_instance import child_processes
from orbitwell_instance.nats_server import await_port, find_server, free_ports
from orbitwell_instance.wiring import SERVICES
from tests.deploy.tools import DEPLOY, Image, program
from tests.support import eventually

pytestmark = pytest.mark.slow

# One that starts with a digit, as most made by the manual's command do.
SECRETS = {"ORBITWELL_TOKEN": "t0ken", "NATS_PASSWORD": "12e4k", "QDRANT_KEY": "k3y", "GRAFANA_PASSWORD": "gr4fana"}


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    """On a copy, which has none of the secrets that someone may keep beside the file."""
    folder = tmp_path_factory.mktemp("compose") / "deploy"
    shutil.copytree(DEPLOY, folder, ignore=shutil.ignore_patterns("*.env"))

    def run(*options, secrets=SECRETS):
        command = [program("docker-compose"), "-f", "compose.yaml", *options, "config", "--format", "json"]
        return subprocess.run(command, cwd=folder, env={"HOME": str(folder)} | secrets, capture_output=True, text=True)

    return run


def services_of(result):
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def test_everything_is_pinned_and_mounted_and_only_the_gateway_is_published(compose):
    usual, every = services_of(compose()), services_of(compose("--profile", "observability"))
    assert usual.keys() == {*SERVICES, "nats", "qdrant", "opensearch"}
    assert every.keys() - usual.keys() == {"collector", "prometheus", "jaeger", "grafana"}
    assert [name for name, service in every.items() if "ports" in service] == ["gateway"]
    for name, service in every.items():
        assert re.search(r":v?\d+\.\d+\.\d+", service["image"]), name
        mounted = [Path(each["source"]) for each in service.get("volumes", ()) if each["type"] == "bind"]
        assert [path for path in mounted if not path.exists()] == []
    for name, service in usual.items():
        assert name in SERVICES or "healthcheck" in service
        assert any(each["type"] == "volume" for each in service["volumes"])


def test_the_viewers_are_opened_to_this_machine_only(compose):
    services = services_of(compose("-f", "compose.viewers.yaml", "--profile", "observability"))
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1"] * 3


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(compose, missing):
    result = compose(secrets=SECRETS | {missing: ""})
    assert result.returncode
    assert missing in result.stderr


def test_every_variable_is_a_setting(compose):
    services = services_of(compose())
    given = {*Image().environment, *(key for name in SERVICES for key in services[name]["environment"])}
    assert {key[10:].lower() for key in given if key.startswith("ORBITWELL_")} <= {*Settings.__struct_fields__}


def test_the_services_work_with_the_commands_and_variables_that_they_are_given(compose, opensearch_url, tmp_path):
    """Only places differ: folders, ports and host names. There being no Qdrant server, recall uses its own shard."""
    services, image = services_of(compose()), Image()
    nats_port, monitor, port, *metrics = free_ports(3 + len(SERVICES))
    places = {"nats://nats:4222": f"nats://127.0.0.1:{nats_port}", "http://opensearch:9200": opensearch_url}
    places |= {"http://qdrant:6333": "", "0.0.0.0": "127.0.0.1", "8222": str(monitor)}
    places |= {each["target"]: each["source"] for each in services["nats"]["volumes"] if each["type"] == "bind"}
    programs = {"orbitwell": COMMAND, "python": [sys.executable], "nats-server": [find_server()]}

    def child(name, command, environment, **moved):
        here = places | {"/data": str(tmp_path / name), **moved}
        variables = {key: here.get(value, value) for key, value in environment.items()}
        # The image holds the model, as this user's cache does.
        variables = {key: value for key, value in variables.items() if key not in ("PATH", "XDG_CACHE_HOME")}
        words = [*programs[command[0]], *(here.get(word, word) for word in command[1:])]
        return child_processes.Child(name, words, clean_environment() | variables, tmp_path / f"{name}.output")

    def healthy(service):
        check = child(service.name, image.health_check, {})
        return subprocess.run(check.command, env=service.environment, capture_output=True).returncode == 0

    on_loopback = ["--addr", "127.0.0.1", "--port", str(nats_port)]
    broker = child("nats", [*services["nats"]["command"], *on_loopback], services["nats"]["environment"])
    running = [
        child(
            name,
            [*image.entrypoint, *services[name]["command"]],
            image.environment | services[name]["environment"] | {"ORBITWELL_PORT": str(port)},
            **{"9464": str(metrics_port)},
        )
        for name, metrics_port in zip(SERVICES, metrics, strict=True)
    ]
    with ExitStack() as stack:
        broker.start()
        stack.callback(child_processes.stop, [broker])
        await_port(broker, nats_port, tmp_path)
        for service in running:
            service.start()
        stack.callback(child_processes.stop, running)
        for service in running:
            eventually(lambda: service.process.poll() is not None or healthy(service), 200)  # noqa: B023
            assert service.process.poll() is None, service.output.read_text()

        headers = {"Authorization": f"Bearer {SECRETS['ORBITWELL_TOKEN']}"}
        http = stack.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False)
        )
        space = Space(http, "s")
        id = space.remember("I am allergic to peanuts.")
        assert [card["id"] for card in space.ambient("what am I allergic to?")["cards"]] == [id]
        assert space.state()["memories"] == 1
    assert [service.process.returncode for service in running] == [0] * len(SERVICES)
    assert not healthy(running[0])
