"""The commands and the vault, on a real instance of each topology."""

import json
import secrets
import shutil

import pytest

from benchmarks.instance import Instance
from tests.imports import samples
from tests.imports.samples import write
from tests.support import eventually, files_holding

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["serve", "up"])
def instance(request, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    with Instance(home / "data", request.param, {"vault": home / "vault", "log_level": "debug"}) as running:
        yield running


@pytest.mark.parametrize("instance", ["serve"], indirect=True)
def test_the_commands_import_report_and_export(instance, tmp_path):
    space = instance.space("Imported 猫")
    vault, options = str(samples.ombre(tmp_path)), ("--space", space.name)
    said = instance.run("import", vault, *options).stdout.decode()
    assert "Memories: 7 new" in said and "Skipped dynamic/life/Broken.md: Its frontmatter" in said
    before = space.state()
    again = json.loads(instance.run("import", vault, *options, "--json").stdout)
    assert (again["formats"], again["memories"], again["skipped"]) == (["ombre"], {"new": 0, "duplicate": 7}, 4)
    assert space.state() == before
    assert instance.run("export", str(tmp_path / "out"), *options).stdout.startswith(b"Wrote 7 memories")
    refused = instance.run("import", str(write(tmp_path / "a.csv", "a,b\n1,2\n")), *options)
    assert refused.returncode == 1 and b"header" in refused.stderr


def test_the_vault_is_live_and_erasure_waits_for_it(instance):
    space, word = instance.space("default"), f"zq{secrets.token_hex(5)}"
    root = instance.data.with_name("vault")
    id, doomed = space.remember("The gate sticks."), space.remember("Soon gone.")

    def file_of(id):
        return eventually(lambda: next((root / "default").glob(f"*{id}.md"), None))

    file_of(id)
    shutil.rmtree(root, ignore_errors=True)
    file, _ = file_of(id), file_of(doomed).unlink()
    # As vim saves: the old file is set aside, and a new one takes its name.
    text = file.rename(file.with_name(f"{file.name}~")).read_text()
    write(file, text.replace("The gate sticks.", f"The gate's code is {word}."))
    write(root / "default/New.md", "Written in Obsidian.")
    wanted = {f"The gate's code is {word}.", "Written in Obsidian."}
    eventually(lambda: {each["text"] for each in space.call("GET", "memories")["items"]} == wanted, 20)
    assert [each["id"] for each in space.call("GET", "memories", state="forgotten")["items"]] == [doomed]

    space.call("DELETE", f"memories/{id}", erase=True)
    assert files_holding(instance.data.parent, word) == []
    assert [path.name for path in (root / "default").glob("*.md*")] == ["New.md"]
    assert "gate sticks" not in instance.output.read_text()
