"""The manifests, judged by a real API server on loopback. It has no nodes, so no pod runs."""

import json
import secrets
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import typer
import yaml

from orbitwell_cli.main import app
from orbitwell_common.settings import load_settings
from orbitwell_instance import child_processes
from orbitwell_instance.nats_server import free_ports
from orbitwell_instance.wiring import SERVICES
from tests.certificates import issue
from tests.deploy.tools import DEPLOY, Image, program
from tests.support import eventually

pytestmark = pytest.mark.slow

OVERLAYS = ["base", "small", "highly-available", "with-indexes"]
WORKLOADS = ("Deployment", "StatefulSet", "CronJob")


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("k8s") / "k8s"
    shutil.copytree(DEPLOY / "k8s", folder)
    (folder / "with-indexes").mkdir()
    own = {"resources": ["../highly-available"], "components": ["../shared-indexes"]}
    (folder / "with-indexes" / "kustomization.yaml").write_text(json.dumps(own))
    built = {name: subprocess.check_output([program("kubectl"), "kustomize", folder / name]) for name in OVERLAYS}
    return {name: list(yaml.safe_load_all(text)) for name, text in built.items()}


def templates(objects):
    specs = {each["metadata"]["name"]: each["spec"] for each in objects if each["kind"] in WORKLOADS}
    return {name: spec.get("jobTemplate", {"spec": spec})["spec"]["template"] for name, spec in specs.items()}


def pods(objects):
    """As their controllers would make them, since the security level is enforced on pods alone."""
    stateful = {each["metadata"]["name"]: each["spec"] for each in objects if each["kind"] == "StatefulSet"}
    for name, template in templates(objects).items():
        claimed = [claim["metadata"]["name"] for claim in stateful.get(name, {}).get("volumeClaimTemplates", ())]
        claims = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claimed]
        metadata = template["metadata"] | {"name": name, "namespace": "orbitwell"}
        spec = template["spec"] | {"volumes": template["spec"]["volumes"] + claims}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@pytest.fixture(scope="module")
def apply(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("api-server"), secrets.token_hex(16)
    files, (clients, peers, port) = issue(folder), free_ports(3)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "kubeconfig").touch()
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": f"http://127.0.0.1:{clients}",
        "advertise-client-urls": f"http://127.0.0.1:{clients}",
        "listen-peer-urls": f"http://127.0.0.1:{peers}",
    }
    server = {
        "etcd-servers": f"http://127.0.0.1:{clients}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "tls-cert-file": files.certificate,
        "tls-private-key-file": files.key,
        "token-auth-file": folder / "tokens.csv",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": files.certificate,
        "service-account-signing-key-file": files.key,
        # No controller runs to make the default account.
        "disable-admission-plugins": "ServiceAccount",
    }
    client = {"server": f"https://127.0.0.1:{port}", "token": token, "certificate-authority": files.authority}
    client |= {"kubeconfig": folder / "kubeconfig", "cache-dir": folder / "cache"}

    def command(name, flags):
        return [program(name), *(f"--{flag}={value}" for flag, value in flags.items())]

    def kubectl(*words, stdin=None):
        return subprocess.run([*command("kubectl", client), *words], input=stdin, capture_output=True, text=True)

    def apply(objects, dry_run="server"):
        """What the server objects to, warnings included."""
        result = kubectl("apply", f"--dry-run={dry_run}", "--validate=strict", "-f-", stdin=yaml.dump_all(objects))
        assert result.returncode == 0 or result.stderr
        return result.stderr

    with ExitStack() as stack:
        for name, flags in (("etcd", etcd), ("kube-apiserver", server)):
            child = child_processes.Child(name, command(name, flags), {}, folder / f"{name}.output")
            child.start()
            stack.callback(child_processes.stop, [child], 0)
        eventually(lambda: child.process.poll() is not None or kubectl("get", "--raw=/readyz").returncode == 0, 200)
        assert child.process.poll() is None, child.output.read_text()[-2000:]
        assert not apply([yaml.safe_load((DEPLOY / "k8s" / "base" / "namespace.yaml").read_text())], "none")
        yield apply


def test_the_api_server_takes_every_overlay_under_restricted_security_and_can_refuse(apply, rendered):
    # Most objects are the same in several overlays, and are sent once.
    distinct = {json.dumps(each): each for objects in rendered.values() for each in (*objects, *pods(objects))}
    assert apply(distinct.values()) == ""
    pod = next(pods(rendered["base"]))
    assert "violates PodSecurity" in apply([pod | {"spec": pod["spec"] | {"securityContext": {}}}])
    assert "unknown field" in apply([pod | {"spec": pod["spec"] | {"volume": []}}])


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_workload_is_probed_bounded_and_guarded(rendered, overlay):
    objects, found = rendered[overlay], templates(rendered[overlay])
    assert found.keys() == {*SERVICES, "nats", "backup", "replay", "restore"}
    assert "Secret" not in {each["kind"] for each in objects}
    budgets = [each["spec"]["selector"]["matchLabels"] for each in objects if each["kind"] == "PodDisruptionBudget"]
    for name, template in found.items():
        [container] = template["spec"]["containers"]
        assert container["resources"].keys() == {"requests", "limits"}
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert str(template["spec"]["securityContext"]["runAsUser"]) == Image().user.partition(":")[0]
        if name in (*SERVICES, "nats"):
            assert {"startupProbe", "readinessProbe", "livenessProbe"} <= container.keys()
            assert {"app": template["metadata"]["labels"]["app"]} in budgets


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_command_parses_and_every_setting_is_valid(rendered, overlay, tmp_path):
    commands = typer.main.get_command(app).commands
    for template in templates(rendered[overlay]).values():
        [container] = template["spec"]["containers"]
        if "command" not in container:
            name, *arguments = container["args"]
            assert commands[name].make_context(name, arguments).params
    [given] = [each["data"] for each in rendered[overlay] if each["metadata"]["name"].startswith("settings-")]
    settings = load_settings(tmp_path, {}, given)
    assert all(getattr(settings, key.removeprefix("ORBITWELL_").lower()) for key in given)
    [nats] = [each for each in rendered[overlay] if (each["kind"], each["metadata"]["name"]) == ("StatefulSet", "nats")]
    assert settings.nats_replicas == len(settings.nats_url.split(",")) == nats["spec"].get("replicas", 1)
