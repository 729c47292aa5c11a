"""`serve` and `up` show their link on a terminal, and write it to no log."""

import os
import pty
import re
import subprocess

import httpx
import pytest

from benchmarks.instance import Instance
from tests.support import files_holding

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("mode", ["serve", "up"])
def test_a_terminal_is_given_a_link_that_works_once(tmp_path, mode):
    instance, (screen, terminal), shown = Instance(tmp_path / "data"), pty.openpty(), b""
    command = [*instance.command, mode, "--data", instance.data, "--port", str(instance.port)]
    with instance.output.open("wb") as log:
        instance.process = subprocess.Popen(command, env=instance.environment, stdout=terminal, stderr=log)
    os.close(terminal)
    try:
        while not (link := re.search(rb"(http://\S+)/dashboard/#key=(\S+)\s", shown)):
            shown += os.read(screen, 4096)
        url, key = link[1].decode(), link[2].decode()
        tries = [httpx.post(f"{url}/auth/login", json={"key": key}, trust_env=False, timeout=60) for _ in range(2)]
        assert [each.status_code for each in tries] == [200, 401]
    finally:
        instance.stop()
        os.close(screen)
    assert files_holding(tmp_path, key) == []


def test_a_log_is_told_of_the_command_instead(instance):
    logged = instance.output.read_text()
    assert "`orbitwell dashboard`" in logged
    assert "ow_" not in logged
