import json
import threading
from collections import defaultdict

import pytest

from benchmarks.instance import Instance
from benchmarks.provider import provider
from orbitwell_cli.agents.instance_checks import lag
from orbitwell_cli.agents.launch import this_program
from orbitwell_instance.nats_server import free_port
from tests.agents import ASK_CAT, Home
from tests.chat.provider import Provider
from tests.support import files_holding
from tests.terminal import converse

serve_only = pytest.mark.parametrize("topology", ["serve"], indirect=True)


def examine(home, **settings):
    """What was found, as `status: detail remedy` under each check."""
    done = home.run("doctor", "--json", **settings)
    report, found = json.loads(done.stdout), defaultdict(str)
    for finding in report["findings"]:
        assert bool(finding["remedy"]) == (finding["status"] != "ok")
        found[finding["check"]] += "{status}: {detail} {remedy}\n".format(**finding)
    assert done.returncode == (not report["healthy"]) == any("problem:" in text for text in found.values())
    return found


@serve_only
def test_a_wrong_token_in_a_hook_is_reported_until_the_hook_works_again(home):
    home.run("connect", "claude-code")
    for _ in range(3):
        assert home.hook("prompt", {"prompt": ASK_CAT}, token="ow_wrong") == ""
    home.hook("prompt", {"prompt": " "}, token="ow_wrong")  # it asks nothing, so it is no sign of health
    found = examine(home)
    # Other tests leave secrets and time zones in this instance's spaces.
    well = [check for check, text in found.items() if text.startswith("ok") and check not in ("secrets", "time zone")]
    assert well == ["server", "lag", "token", "model", "upstreams"]
    assert found["hook runs"].startswith("problem: claude-code: the prompt hook failed 3 times")
    assert "ORBITWELL_TOKEN" in found["hook runs"]
    assert files_holding(home.data / "hooks", "cat called") == files_holding(home.data / "hooks", "ow_wrong") == []

    home.hook("prompt", {"prompt": ASK_CAT})
    found = examine(home)
    assert found["hooks"].startswith("ok")
    assert found["hook runs"].startswith("warning")


@serve_only
def test_broken_registrations_are_named(home, instance, space):
    token = instance.http.post("/api/v1/tokens", json={"space": space.name}).json()
    home.run("connect", "opencode", token=token["token"])
    home.run("connect", "codex")
    instance.http.delete(f"/api/v1/tokens/{token['id']}")
    hooks = home.folder / "codex/hooks.json"
    hooks.write_text(hooks.read_text().replace('"command": "', '"command": "/moved'))
    (home.folder / "claude").mkdir()
    (home.folder / "claude/settings.json").write_text("{")
    claude, codex, opencode = examine(home)["hooks"].splitlines()
    assert "not valid JSON" in claude
    assert "is gone or cannot be run. Run `orbitwell connect codex`" in codex
    assert opencode.startswith("problem: opencode: its token is refused")


@serve_only
def test_a_server_that_is_down_and_a_token_that_is_refused_have_their_remedies(home):
    assert "orbitwell serve" in examine(home, url=f"127.0.0.1:{free_port()}")["server"]
    refused = home.run("doctor", token="ow_wrong")
    assert refused.returncode == 1
    assert b"orbitwell token create" in refused.stdout
    assert b"ow_wrong" not in refused.stdout


@serve_only
def test_secrets_and_utc_are_found_in_any_space_and_mended_on_a_terminal(home, instance, space):
    key, other = "ghp" + "_" + "Qe4Vn8Rt2Kc6Mb1Xz9Ld3Hs7Wj5Fy0PgAu2o", instance.space(f"{space.name} too")
    other.call("PATCH", "settings", time_zone="UTC")
    other.remember(f"The deploy token is {key}")
    home.environment["TZ"] = "Asia/Tokyo"
    found = examine(home)
    assert f"`orbitwell erase --secrets --space '{other.name}'`" in found["secrets"]
    assert ("The deploy token is [secret]" in found["secrets"], key in found["secrets"]) == (True, False)
    assert found["time zone"].startswith("warning: This machine is on Asia/Tokyo")
    assert key in other.recall("deploy token")[0]["text"]

    # With a token for this space alone, since the instance's other spaces are other tests'.
    token = instance.http.post("/api/v1/tokens", json={"space": other.name}).json()["token"]
    environment = home.environment | {"ORBITWELL_SPACE": other.name, "ORBITWELL_TOKEN": token}
    status, shown = converse([*this_program(), "doctor"], environment, lambda _: True)
    assert (status, "Erase the secrets in memories?" in shown, key in shown) == (0, True, False)
    assert other.call("GET", "settings")["time_zone"] == "Asia/Tokyo"
    assert files_holding(instance.data, key) == []


def test_a_failing_embedder_and_each_failing_upstream_are_named(tmp_path):
    with Provider() as working, provider(lambda *_: (400, {})) as broken:
        threading.Thread(target=working.serve_forever, args=(0.02,), daemon=True).start()
        upstreams = [
            {"name": "good", "base_url": working.url},
            {"name": "keyless", "base_url": working.url, "api_key_env": "TEST_KEY_THAT_IS_NOT_SET"},
            {"name": "gone", "base_url": f"http://127.0.0.1:{free_port()}/v1"},
        ]
        settings = {"embedder": "broken", "embedder_url": broken, "gateway": json.dumps({"upstreams": upstreams})}
        with Instance(tmp_path / "data", "serve", settings) as instance:
            found = examine(Home(tmp_path / "home"), data=instance.data)
        working.shutdown()
    assert found["model"].startswith("problem: broken: It gives no vector")
    good, keyless, gone = found["upstreams"].splitlines()
    assert (good.strip(), "TEST_KEY_THAT_IS_NOT_SET" in keyless, "cannot be reached" in gone) == (
        "ok: good answers.",
        True,
        True,
    )


def test_a_service_that_is_behind_or_stopped_is_named():
    def ready(service, **state):
        return service, {"ready": False, "position": 0, "head": 0, "problem": None} | state

    services = dict(
        [ready("ingest", ready=True), ready("recall", position=500, head=2000), ready("gate", problem="Down.")]
    )
    assert lag(services)[1:3] == ("problem", "recall: 1,500 events behind. gate: Down.")
