"""Projects in imports, exports, backups and the vault."""

import msgspec
import pytest

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.log import backup
from orbitwell_common.messages import writes
from orbitwell_importing.exporting import run_export
from orbitwell_importing.reading import Options
from orbitwell_importing.running import run_import
from tests.imports.conftest import BusSpace, settled
from tests.imports.samples import json_lines, write
from tests.imports.test_vault import edit, opened, restored

pytestmark = pytest.mark.asyncio(loop_scope="module")

SHOP, BLOG, RULE = "github.com/acme/shop", "C:\\work\\日記 #2", "We use pnpm here."


async def load(stores, space, path, **options):
    report = await run_import(path, space.name, stores.bus.ask, Options(**options))
    await settled(space)
    return report


async def labels(space):
    return {(each.text, each.project) for each in (*await space.memories(), *await space.turns())}


def said(session, text, cwd, **more):
    message = {"role": "user", "content": text}
    return {"type": "user", "sessionId": session, "uuid": text, "cwd": str(cwd), "message": message} | more


@pytest.fixture
def shop(tmp_path):
    write(tmp_path / "shop/.git/config", '[remote "origin"]\n\turl = git@github.com:acme/shop.git\n')
    (tmp_path / "shop/src").mkdir()
    return tmp_path / "shop"


async def test_transcripts_and_the_notes_beside_them_get_the_project_of_their_folder(stores, space, shop, tmp_path):
    gone, clients = tmp_path.resolve() / "gone", tmp_path / "clients"
    sessions = {
        "shop": [("Began.", shop / "src", SHOP), ("Stepped out.", tmp_path, SHOP)],
        "gone": [("Elsewhere.", gone, str(gone)), ("Below it.", gone / "src", str(gone))],
        "windows": [("On Windows.", BLOG, BLOG)],
        "home": [("At home.", "/Users/kim", None), ("Then to work.", shop, SHOP)],
        "profile": [("At home on Windows.", "C:\\Users\\kim", None)],
        "papers": [("No code here.", tmp_path, None)],
    }
    for name, lines in sessions.items():
        own = [said(name, text, cwd) for text, cwd, _ in lines]
        write(clients / name / f"{name}.jsonl", json_lines([*own, said(name, "Search it.", shop, isSidechain=True)]))
    codex = [("session_meta", {"id": "x", "cwd": str(shop)}), ("event_msg", {"type": "user_message", "message": "Hi."})]
    write(clients / "rollout.jsonl", json_lines(({"type": kind, "payload": payload} for kind, payload in codex)))
    write(clients / "shop/memory/MEMORY.md", RULE)
    await load(stores, space, clients)
    expected = {(text, project) for lines in sessions.values() for text, _, project in lines}
    assert await labels(space) == expected | {("Hi.", SHOP), (RULE, SHOP)}
    again = await load(stores, space, clients)
    assert (again.memories.new, again.turns.new) == (0, 0)


async def test_what_has_no_project_gets_the_one_that_is_given(stores, space, tmp_path):
    write(tmp_path / "a.csv", f"text,Project\nOne.,{SHOP}\nTwo.,N/A\n")
    write(tmp_path / "b.jsonl", json_lines([{"role": "user", "text": "Three."}]))
    write(tmp_path / "c.md", '---\nproject: "[[Kitchen]]"\n---\nFour.')
    await load(stores, space, tmp_path, project=BLOG)
    assert await labels(space) == {("One.", SHOP), ("Two.", BLOG), ("Three.", BLOG), ("Four.", BLOG)}
    assert (await space.memories(ref="c.md"))[0].extra == {"project": '"[[Kitchen]]"'}
    with pytest.raises(Invalid, match="project"):
        Options(project=" ")


async def test_an_export_and_a_backup_keep_projects(stores, space, embedder, tmp_path):
    for project in (SHOP, BLOG, "none", "007", None):
        await space.remember(RULE, project=project)
    await space.remember("Tiles.", extra={"project": "Kitchen"})
    await space.remember("Both.", extra={"project": "Kitchen"}, project=SHOP)
    await space.ask(
        writes.RecordTurns(conversation_id="c", turns=(writes.NewTurn(role="user", text="Hi."),), project=BLOG)
    )
    await run_export(tmp_path / "out", space.name, stores.bus.ask)
    write(tmp_path / "out/turns.json", msgspec.json.encode({"items": await space.turns()}))
    await load(stores, other := BusSpace(stores), tmp_path / "out")
    assert await labels(other) == await labels(space)
    assert [each.extra for each in await other.memories() if each.text != RULE] == [{"project": "Kitchen"}] * 2
    file = write(tmp_path / "backup", b"".join([chunk async for chunk in backup.stream(stores)]))
    async with restored(file, tmp_path / "data", embedder, space.name) as (_, copy):
        assert await labels(copy) == await labels(space)


async def test_what_was_imported_before_projects_gets_no_twin(stores, space, shop, tmp_path):
    folder = tmp_path / "files"
    write(folder / "tiles.md", "---\nproject: Kitchen\n---\nTiles.")
    write(folder / "rows.csv", "text,project\nTaps.,Kitchen\nHedge.,Garden\n")
    write(folder / "shop/memory/MEMORY.md", RULE)
    write(folder / "shop/s.jsonl", json_lines([said("s", "Hi.", shop)]))
    await space.remember("Tiles.", ref="tiles.md", extra={"project": "Kitchen"})
    await space.remember("Taps.", extra={"project": "Kitchen"})
    await space.remember(RULE, ref="MEMORY.md")
    report = await load(stores, space, folder)
    assert (report.memories.new, report.memories.duplicate) == (1, 3)
    assert await labels(space) == {("Tiles.", None), ("Taps.", None), (RULE, None), ("Hedge.", "Garden"), ("Hi.", SHOP)}
    assert any("taken as its project" in notice for notice in report.notices)


async def test_the_vault_writes_a_project_and_reads_edits_to_it(stores, space, tmp_path):
    async with opened(stores, tmp_path / "vault", space) as notes:
        ours, theirs = await space.remember(RULE, project=SHOP), await space.remember(RULE, project="blog")
        write(notes.folder / "new.md", f"---\nproject: docs\n---\n{RULE}")
        await notes.sync()
        assert (len(notes.files()), await labels(space)) == (3, {(RULE, SHOP), (RULE, "blog"), (RULE, "docs")})
        edit(notes.of(theirs), "project: blog", f"project: {SHOP}")
        await notes.sync()
        assert "already has that text" in notes.problems()
        for old, new, project in ((f" {SHOP}", " cart", "cart"), (" cart", "", None), ("", " till", "till")):
            edit(notes.of(ours), f"project:{old}\n", f"project:{new}\n")
            await notes.sync()
            assert (await space.get(ours)).project == project
        edit(notes.of(ours), "project: till\n", "")
        await notes.sync()
        assert ((await space.get(ours)).project, (await space.get(ours)).extra) == (None, {})


async def test_a_project_property_of_an_older_vault_stays_a_property(stores, space, tmp_path):
    async with opened(stores, tmp_path / "vault", space) as notes:
        id, other = [await space.remember(text, extra={"project": "Kitchen"}) for text in ("Tiles.", "Taps.")]
        await notes.sync()
        for each in (id, other):
            edit(notes.of(each), 'orbitwell_project: ""\n', "")  # as it was written then
        await notes.sync()
        await space.ask(writes.ForgetMemory(other))
        edit(notes.of(id), "Kitchen", "Bathroom")
        await notes.sync()
        memory = await space.get(id)
        assert (memory.project, memory.extra) == (None, {"project": "Bathroom"})
        assert (len(notes.files()), notes.problems()) == (1, "")
        await space.ask(writes.EditMemory(id=id, project=SHOP))
        await notes.sync()
        assert "\nproject: Bathroom\n" in notes.of(id).read_text()
        edit(notes.of(id), f"orbitwell_project: {SHOP}", "orbitwell_project:")
        await notes.sync()
        memory = await space.get(id)
        assert (memory.project, memory.extra) == (None, {"project": "Bathroom"})
