import asyncio

import pytest

from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.settings import load_settings
from orbitwell_gateway.chat.config import read_config
from orbitwell_gateway.chat.deadline import Budget
from orbitwell_gateway.chat.live_config import starting_section

CLEAN = """gateway:
  record: false
  upstreams:
    - name: 自宅
      base_url: http://127.0.0.1:1/v1
      protocol: anthropic
      models: [a]
"""
BY_HAND = "# 設定ファイルです\r\nGateway:\r\n\tRecord: No\r\n\tupstreams:\r\n\t\t- name: 自宅\r\n"
BY_HAND += "\t\t  base-url: 'http://127.0.0.1:1/v1' \r\n"
BY_HAND += "\t\t  protocol: Anthropic\r\n\t\t  models: a\r\n\t\t  default_model:\r\n"


def config_of(folder, raw, **variables):
    (folder / "config.yaml").write_bytes(raw)
    return read_config(starting_section(load_settings(folder, {}, variables)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_a_section_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding):
    clean = config_of(tmp_path, CLEAN.encode())
    assert (clean.record, clean.upstreams[0].model_map) == (False, {"a": "a"})
    assert config_of(tmp_path, BY_HAND.encode(encoding)) == clean


def test_one_upstream_needs_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("ORBITWELL_UPSTREAM_KEY", "sk-secret")
    variables = {"ORBITWELL_UPSTREAM_URL": "http://127.0.0.1:2/v1", "ORBITWELL_UPSTREAM_PROTOCOL": "anthropic"}
    (upstream,) = config_of(tmp_path, b"", **variables).upstreams
    assert (upstream.protocol, upstream.key_variables) == ("anthropic", ("ORBITWELL_UPSTREAM_KEY",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "      api_key: sk-secret", "api_key_env"),
        ("upstream_key: sk-secret", "ORBITWELL_UPSTREAM_KEY"),
        (CLEAN.replace("/v1", "/v1/messages"), "names one route"),
        (CLEAN.replace("record", "recrod"), "Did you mean `record`"),
        ("gateway: &a\n  upstreams: [*a]", "repeats itself"),
    ],
)
def test_a_wrong_section_names_the_cause_and_no_secret(tmp_path, text, cause):
    with pytest.raises(CannotStart, match=cause) as raised:
        config_of(tmp_path, text.encode())
    assert "sk-secret" not in str(raised.value)


async def test_one_deadline_covers_all_steps_even_one_that_ignores_its_cancellation():
    released, began = asyncio.Event(), []

    async def stubborn():
        try:
            await released.wait()
        except asyncio.CancelledError:
            await released.wait()

    async def failing():
        raise Unavailable("Down.")

    async def quick():
        began.append(True)

    budget = Budget(0.3)
    for step in (failing, stubborn, quick):
        assert await budget.attempt(step.__name__, step()) is None
    released.set()
    assert (budget.omitted, began) == (["failing: unavailable", "stubborn: timeout", "quick: timeout"], [])
