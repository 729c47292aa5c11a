import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from orbitwell_common.telemetry import metrics
from orbitwell_instance.nats_server import free_port
from orbitwell_instance.wiring import SERVICES
from tests.chat.wire import Say
from tests.support import eventually

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PROMETHEUS, GRAFANA = ROOT / "deploy" / "prometheus", ROOT / "deploy" / "grafana"
ALERTS = [
    rule for group in yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"] for rule in group["rules"]
]
PANELS = [
    panel for file in sorted(GRAFANA.glob("dashboards/*.json")) for panel in json.loads(file.read_text())["panels"]
]
METRICS = {
    each._name + "_total" * (each._type == "counter"): each._labelnames
    for each in vars(metrics).values()
    if isinstance(each, MetricWrapperBase)
}


def program(name):
    if found := shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent):
        return found
    reason = f"{name} is not on PATH. Run `scripts/install-prometheus .venv/bin`."
    return pytest.fail(reason) if os.environ.get("ORBITWELL_TEST_ALL") else pytest.skip(reason)


def promtool(*arguments, stdin=None):
    done = subprocess.run([program("promtool"), *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def prometheus(folder, watched):
    """With the configuration that is shipped, but with ports on loopback for its names."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    (names,) = (each["names"] for each in job.pop("dns_sd_configs"))
    job["static_configs"] = [{"targets": [f"127.0.0.1:{watched.ports[name]}" for name in names]}]
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = [
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}",
        f"--web.listen-address={address}",
    ]
    with (
        subprocess.Popen([program("prometheus"), *flags, "--log.level=error"]) as process,
        httpx.Client(base_url=f"http://{address}/api/v1/", trust_env=False, timeout=30) as http,
    ):
        try:
            yield http
        finally:
            process.kill()


def values(http, query):
    reply = http.get("query", params={"query": query}).json()
    assert reply["status"] == "success", (query, reply)
    return [float(each["value"][1]) for each in reply["data"]["result"]]


def wait_for_a_scrape(http):
    def scraped():
        with suppress(httpx.TransportError, json.JSONDecodeError):  # it is starting
            return values(http, f"count(timestamp(up) > {since} and up == 1)") == [len(SERVICES)]

    since = time.time()
    eventually(scraped)


def live_a_little(watched, space, upstream):
    id = space.remember("I am allergic to peanuts.")
    space.recall("what am I allergic to?", passive=False)
    assert space.ambient("What am I allergic to?")["cards"]
    space.call("POST", "feedback", query="my allergy", used=[id])
    space.call("POST", "candidates", text="thanks!")
    upstream.will("Peanuts.", Say(status=500, raw=b"{}"))
    assert [watched.chat(space, "What am I allergic to?").status_code for _ in range(2)] == [200, 500]
    space.state()


def test_prometheus_scrapes_every_service_and_every_dashboard_query_returns_data(watched, upstream, tmp_path):
    with prometheus(tmp_path, watched) as http:
        for day in range(2):
            live_a_little(watched, watched.space(f"prometheus-{day}"), upstream)
            wait_for_a_scrape(http)
        queries = [re.sub(r"\$__\w+", "5m", target["expr"]) for panel in PANELS for target in panel["targets"]]
        assert len(queries) > 30
        assert [query for query in queries if not any(map(math.isfinite, values(http, query)))] == []
        eventually(lambda: values(http, "sum by (service) (orbitwell_ready)") == [1] * len(SERVICES))
        assert values(http, '{__name__=~"orbitwell_.*", exported_job!=""}') == []
        rules = [rule for group in http.get("rules").json()["data"]["groups"] for rule in group["rules"]]
        assert [rule["health"] for rule in rules] == ["ok"] * len(ALERTS)
        missing = next(rule["query"] for rule in rules if rule["name"] == "OrbitwellServiceMissing")
        assert values(http, missing) == []


def test_promtool_passes_the_configuration_and_the_tests_of_the_alerts():
    promtool("check", "config", str(PROMETHEUS / "prometheus.yml"))
    promtool("test", "rules", str(PROMETHEUS / "alerts.test.yml"))


def test_promtool_finds_nothing_wrong_with_what_the_gateway_gathers(watched, space, upstream):
    live_a_little(watched, space, upstream)
    promtool("check", "metrics", stdin=watched.http.get("/metrics").text)


def test_each_alert_is_tested_both_firing_and_quiet_and_names_metrics_and_labels_that_exist():
    tests = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    tried = {(check["alertname"], bool(check["exp_alerts"])) for test in tests for check in test["alert_rule_test"]}
    assert tried == {(rule["alert"], fires) for rule in ALERTS for fires in (True, False)}
    for series in (series["series"] for test in tests for series in test["input_series"]):
        labels = METRICS[re.sub(r"(_bucket|_count)?(\{.*)?$", "", series)]
        assert set(re.findall(r'(\w+)="', series)) <= {*labels, "instance", "le"}


def test_the_manual_has_every_alert_and_every_metric():
    manual = (ROOT / "docs" / "observability.md").read_text()
    names = [*(rule["alert"] for rule in ALERTS), *(name.removeprefix("orbitwell_") for name in METRICS)]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_panels_use_the_data_source_that_is_provisioned():
    (source,) = yaml.safe_load((GRAFANA / "provisioning/datasources/prometheus.yaml").read_text())["datasources"]
    assert {panel["datasource"]["uid"] for panel in PANELS} == {source["uid"]}
