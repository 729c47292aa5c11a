import json
import subprocess

import pytest

from benchmarks.instance import Instance
from tests.terminal import converse

SAID, PINNED, DRAWN = "My sister moved to Porto in May.", "Ana lives in Portugal.", "A move took place in spring."
# The commands only speak HTTP, and what they ask for is tested on both topologies elsewhere.
serve_only = pytest.mark.parametrize("topology", ["serve"], indirect=True)


def printed(instance, *arguments, **options):
    result = instance.run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def test_a_note_goes_from_remember_to_erase(instance, space):
    def command(*arguments, **options):
        return printed(instance, *arguments, "--space", space.name, **options)

    text = "[bold]こむぎ[/] \x1b[2J naps."
    id = json.loads(command("remember", "-", "--tag", "cat", "--json", stdin=text.encode("utf-16")))["id"]
    table = command("recall", "こむぎ")
    assert id in table
    assert "[bold]こむぎ[/]" in table
    assert "\x1b" not in table
    assert json.loads(command("show", id, "--json"))["text"] == text
    assert "MemoryRemembered" in (log := command("log"))
    assert "こむぎ" not in log
    assert "Erased" in command("forget", id, "--erase")
    missing = instance.run("show", id, "--space", space.name)
    assert (missing.returncode, missing.stderr.decode()) == (1, f"orbitwell: This space has no memory '{id}'.\n")


@pytest.fixture
def told(space):
    (turn,) = space.record("c", [{"role": "user", "text": SAID}])
    return turn, space.remember(PINNED, sources=[turn], pinned=True), space.remember(DRAWN, sources=[turn])


def held(space):
    return {each["text"] for layer in ("memories", "turns") for each in space.call("GET", layer)["items"]}


@serve_only
def test_erasing_a_turn_lists_what_goes_and_says_that_a_pinned_memory_has_stayed(instance, space, told):
    turn, pinned, drawn = told
    plan = json.loads(printed(instance, "forget", turn, "--erase", "--dry-run", "--json", "--space", space.name))
    assert {each["id"] for each in plan["goes"]} == {turn, drawn}
    assert held(space) == {SAID, PINNED, DRAWN}
    before, _, after = printed(instance, "forget", turn, "--erase", "--space", space.name).partition(f"Erased {turn}.")
    goes, _, offered = before.partition("This stays")
    assert (drawn in goes, pinned in goes, pinned in offered, pinned in after) == (True, False, True, True)
    assert held(space) == {PINNED}


@serve_only
def test_a_conversation_takes_a_pinned_memory_only_if_it_is_named(instance, space, told):
    command = ("erase", "--conversation", "c", "--also", told[1], "--json", "--space", space.name)
    unasked = instance.run(*command)
    assert (unasked.returncode, unasked.stdout, told[2].encode() in unasked.stderr) == (1, b"", True)
    done = json.loads(printed(instance, *command, "--yes"))
    assert (done["turns"], set(done["erased"]), done["stayed"], held(space)) == (1, set(told), [], set())


@serve_only
def test_a_terminal_is_asked_about_each_offer_and_then_once_more(instance, space, told):
    command = [*instance.command, "forget", told[2], "--erase", "--space", space.name, "--data", instance.data]
    status, shown = converse(command, instance.environment, lambda question: "Destroy" not in question)
    assert (status, shown.count("[y/N]"), held(space)) == (1, 3, {SAID, PINNED, DRAWN})
    status, shown = converse(command, instance.environment, lambda question: "Erase it too?" not in question)
    assert (status, told[1] in shown.partition("This has stayed")[2], held(space)) == (0, True, {PINNED})


@serve_only
def test_a_secret_that_is_remembered_is_said_to_be_kept_and_is_erased_only_on_request(instance, space):
    key = "ghp" + "_" + "r7Kq2Lm9Xv4Tb8Nc1Zd5Hs3Wj6Fy0PgAe2Uo"
    assert "holds a secret" in printed(instance, "remember", f"The deploy token is {key}", "--space", space.name)
    shown = printed(instance, "erase", "--secrets", "--yes", "--space", space.name)
    assert ("The deploy token is" in shown, key in shown, "--with-memories" in shown) == (True, False, True)
    assert key in space.recall("deploy token")[0]["text"]
    done = printed(instance, "erase", "--secrets", "--with-memories", "--yes", "--json", "--space", space.name)
    assert [each["kind"] for each in json.loads(done)["items"] if each["kind"] == "memory"] == ["memory"]
    assert [hit["text"] for hit in space.recall("deploy token")] == ["The deploy token is [secret]"]


@serve_only
def test_a_rejection_is_listed_and_taken_back(instance, space):
    space.record("c", [{"role": "user", "text": "Remember that I am allergic to peanuts.", "at": "2025-03-04T10:00"}])
    space.call("POST", "jobs/reflect", date="2025-03-04")
    id = space.call("GET", "proposals")["items"][0]["id"]
    assert id in printed(instance, "review", "--reject", id, "--rejected", "--space", space.name)
    assert id in printed(instance, "review", "--reopen", id, "--space", space.name)


@serve_only
def test_a_date_keeps_its_day_and_another_zone_is_named(instance, space, monkeypatch):
    space.call("PATCH", "settings", time_zone="Asia/Tokyo")
    id = space.remember("The boiler was serviced.", at="2025-03-04")
    monkeypatch.setitem(instance.environment, "TZ", "America/Los_Angeles")
    assert "2025-03-04" in printed(instance, "recall", "boiler", "--space", space.name)
    assert "2025-03-04 00:00 (Asia/Tokyo)" in printed(instance, "show", id, "--space", space.name)


def test_log_follows_events_as_they_happen(instance, space):
    command = [
        *instance.command,
        "log",
        "--follow",
        "--json",
        "--content",
        "--space",
        space.name,
        "--data",
        instance.data,
    ]
    space.call("PATCH", "settings", user_name="Mika")
    with subprocess.Popen(command, env=instance.environment, stdout=subprocess.PIPE) as following:
        try:
            assert json.loads(following.stdout.readline())["type"] == "SettingsChanged"
            space.remember("Just now.")
            assert json.loads(following.stdout.readline())["data"]["memory"]["text"] == "Just now."
        finally:
            following.terminate()


def test_tokens_are_made_listed_and_revoked(instance, space):
    made = json.loads(printed(instance, "token", "create", "laptop", "--space", space.name, "--json"))
    assert made["id"] in printed(instance, "token", "list")
    printed(instance, "token", "revoke", made["id"])
    assert made["id"] not in instance.http.get("/api/v1/tokens").text


def test_the_token_of_another_data_folder_is_refused_with_the_remedy(instance, tmp_path):
    other = Instance(tmp_path / "other")
    other.configure(url=instance.http.base_url, token="from-another-instance")
    result = other.run("recall", "anything")
    assert result.returncode == 1
    assert b"--data" in result.stderr


def test_with_no_server_a_command_says_how_to_start_one(tmp_path):
    absent = Instance(tmp_path / "data")
    absent.configure(url=absent.http.base_url)
    result = absent.run("recall", "anything")
    assert result.returncode == 1
    assert b"orbitwell serve" in result.stderr
