import ast
import runpy
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from orbitwell_client import Client, RequestFailed, replies
from tests.agents import ASK_CAT, CAT

GENERATOR = Path(__file__).parents[3] / "scripts" / "generate_client.py"
serve_only = pytest.mark.parametrize("topology", ["serve"], indirect=True)


@pytest.fixture
def client(instance, space, monkeypatch):
    for name in ("URL", "TOKEN"):
        monkeypatch.delenv(f"ORBITWELL_{name}", raising=False)
    with Client(data=instance.data, space=f"{space.name} ?#猫") as opened:
        yield opened


@serve_only
def test_typed_values_go_out_and_come_back(client):
    at = datetime(2026, 3, 14, 12, tzinfo=UTC)
    id = client.remember(CAT, tags=["cat", "home"], title="Cat", at=at).id
    assert client.remember_many([{"text": CAT}, {"text": "I cycle.", "at": at}]).items[0].duplicate
    [hit] = client.recall(ASK_CAT, k=1, passive=True).hits
    assert isinstance(hit, replies.Hit)
    assert (hit.id, hit.at, hit.tags) == (id, at, ("cat", "home"))
    assert [card.id for card in client.ambient(ASK_CAT).cards] == [id]
    assert client.list_memories(tag=["cat", "home"], since=date(2026, 3, 14), pinned=False).total == 1

    client.edit_memory(id, importance=9)
    assert client.get_memory(id).title == "Cat"
    client.edit_memory(id, title=None)
    assert (client.get_memory(id).title, client.get_memory(id).importance) == (None, 9)

    [turn] = client.record_turns("c", [{"role": "user", "text": "こんにちは"}]).items
    client.feedback(query="greeting", used=[turn.id])
    client.forget_memory(id)
    assert (client.get_state().memories, client.get_state().turns) == (1, 1)
    assert client.create_reminder("Book the vet", repeat_rule="once").id == client.list_reminders().items[0].id
    assert "Book the vet" in client.handoff().text
    token = client.create_token(space="other", access="read")
    assert (token.space, client.revoke_token(token.id).ok) == ("other", True)


@serve_only
def test_an_error_has_the_servers_code_and_cause(client, instance):
    for code, call in {
        "not_found": lambda: client.get_memory(".."),
        "invalid": lambda: client.recall("cat", k=0),
        "unauthorised": Client(f"http://localhost:{instance.port}", data=instance.data).get_state,
    }.items():
        with pytest.raises(RequestFailed) as raised:
            call()
        assert raised.value.code == code
    with pytest.raises(RequestFailed, match="empty"):
        client.reset_learning("")


def test_the_generated_methods_are_those_of_the_routes():
    def meaning(source):
        tree = ast.parse(source)
        nodes = (node for node in tree.body if isinstance(node, ast.ClassDef))
        return [" ".join(ast.unparse(node).split()) for node in nodes]

    generator = runpy.run_path(str(GENERATOR))
    committed = {file.stem: meaning(file.read_text(encoding="utf-8")) for file in generator["FOLDER"].glob("*.py")}
    assert committed == {name: meaning(source) for name, source in generator["modules"]().items()}, "run `make schemas`"


def test_the_client_imports_nothing_of_the_server():
    script = "import sys; from orbitwell_client import Client; print(*{name.split('.')[0] for name in sys.modules})"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in imported if name.startswith("orbitwell")] == ["orbitwell_client"]
