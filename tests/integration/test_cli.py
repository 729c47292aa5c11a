import json
import subprocess

from benchmarks.instance import Instance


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
