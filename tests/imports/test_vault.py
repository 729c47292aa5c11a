"""The vault's rules, with its rounds run by the test."""

import re
import shutil
from contextlib import AsyncExitStack, asynccontextmanager
from zoneinfo import ZoneInfo

import msgspec
import pytest
import pytest_asyncio
from hypothesis import given, settings
from hypothesis import strategies as st

from orbitwell_common.domain.ids import derived_id, new_id, partition_of
from orbitwell_common.domain.records import Memory
from orbitwell_common.events.memories import MemoryRemembered
from orbitwell_common.events.spaces import SpaceErased
from orbitwell_common.log import backup
from orbitwell_common.log.port import Subject
from orbitwell_common.messages import erasing, writes
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.upkeep import Scrub
from orbitwell_common.runtime.worker import background
from orbitwell_common.settings import Settings
from orbitwell_common.text.secrets import without_private
from orbitwell_gateway.vault import merging, unstored
from orbitwell_gateway.vault.folder import PROBLEMS, Folder, folder_name
from orbitwell_gateway.vault.mirror import SettlingTimes
from orbitwell_gateway.vault.service import Vault
from orbitwell_gateway.vault.state import StateFile
from orbitwell_importing.markdown import VERSION, write_note
from orbitwell_instance import restoring, wiring
from tests.imports.conftest import BusSpace
from tests.imports.samples import RYE, write
from tests.support import files_holding

on_the_loop = pytest.mark.asyncio(loop_scope="module")


class Notes:
    def __init__(self, vault, root, space):
        self.vault, self.root, self.folder, self._space = vault, root, root / space.name, space.name

    async def sync(self):
        """Of this test's space only."""
        await self.vault.changes.catch_up()
        self.vault.due.clear()
        self.vault.look_at(self._space)
        for _ in range(20):
            if not await self.vault.round():
                return
        raise AssertionError("the vault never came to rest")

    def files(self):
        return sorted(file for file in self.folder.rglob("*.md") if file.name != PROBLEMS)

    def of(self, id):
        (file,) = (file for file in self.files() if id in file.read_text() and "conflict" not in file.name)
        return file

    def problems(self):
        return file.read_text() if (file := self.folder / PROBLEMS).exists() else ""


@asynccontextmanager
async def opened(host, root, space):
    vault = Vault(host, root, SettlingTimes(saving=0, deleting=0))
    async with background(vault.changes.follow()):
        yield Notes(vault, root, space)


@pytest_asyncio.fixture(loop_scope="module")
async def notes(stores, space, tmp_path):
    async with opened(stores, tmp_path / "vault", space) as each:
        yield each


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


async def several(space, notes, count):
    ids = [await space.remember(f"Note number {number}.") for number in range(count)]
    await notes.sync()
    return ids


@on_the_loop
async def test_files_follow_their_memories_and_writing_them_changes_none(space, notes):
    id = await space.remember("../../etc\r\n---\ntags: [x]\n<script>\0 ", tags=("yes", "a, b"), title="CON: a/b")
    before = await space.get(id)
    await notes.sync()
    await notes.sync()
    assert [file.name for file in notes.files()] == [f"CON a b_{id}.md"]
    assert await space.get(id) == before
    await space.ask(writes.EditMemory(id=id, text="Plain.", importance=9))
    await notes.sync()
    assert notes.of(id).read_text().endswith("---\nPlain.\n") and "importance: 9" in notes.of(id).read_text()
    await space.ask(writes.ForgetMemory(id))
    await notes.sync()
    assert notes.files() == []
    await space.ask(writes.RestoreMemory(id))
    await notes.sync()
    assert notes.of(id)


@on_the_loop
async def test_an_edit_becomes_the_memory_and_the_file_is_left_as_it_was_saved(space, notes):
    id = await space.remember("Feed the cat.", pinned=True, kind="task")
    await notes.sync()
    text = (
        (file := notes.of(id)).read_text().replace("the cat", "こむぎ").replace("progress: open", "progress: started")
    )
    write(
        file, text.replace("pinned: true", "Tags: pets, home # mine\nmood: calm").replace("\n", "\r\n").encode("utf-16")
    )
    await notes.sync()
    memory = await space.get(id)
    assert (memory.text, memory.tags, memory.pinned) == ("Feed こむぎ.", ("pets", "home"), False)
    assert (memory.extra, memory.progress) == ({"mood": "calm"}, "started")
    saved = write(
        file, file.read_bytes().decode("utf-8" if file.read_bytes()[0] != 0xFF else "utf-16") + "Twice. \n\n"
    ).read_bytes()
    await notes.sync()
    assert (await space.get(id)).text.endswith("Twice.") and file.read_bytes() == saved


@on_the_loop
async def test_a_new_file_becomes_a_memory_once_even_if_its_editor_saves_over_the_id(space, notes):
    file = write(notes.folder / "diary/2026-03-03.md", "Planted beans.")
    write(notes.folder / "Untitled.md", "")
    write(notes.folder / "rye.md", RYE)
    await notes.sync()
    assert "orbitwell_id" in file.read_text()
    write(file, "Planted beans and peas.")
    await notes.sync()
    rye, day = await space.memories()
    assert (day.text, day.title, str(day.at.date())) == ("Planted beans and peas.", "2026-03-03", "2026-03-03")
    assert notes.of(day.id) == file and len(notes.files()) == 3 and not notes.problems()
    assert len(rye.comments) == 1 and "diary_id: 007" in notes.of(rye.id).read_text()


@on_the_loop
async def test_a_value_that_does_not_fit_stays_in_the_file_and_changes_no_field(space, notes):
    id = await space.remember("Feed the cat.", importance=8, at="2026-03-03")
    await notes.sync()
    edit(file := notes.of(id), "importance: 8", "importance: 11\nprogress: started")
    edit(file, "date: 2026-03-03T00:00:00+00:00", "date: someday")
    await notes.sync()
    await space.ask(writes.EditMemory(id=id, text="Feed the dog."))
    await notes.sync()
    memory = await space.get(id)
    assert (memory.importance, memory.at.day, memory.progress) == (8, 3, None)
    assert {"importance: 11", "progress: started", "date: someday", "Feed the dog."} <= {*file.read_text().splitlines()}


@on_the_loop
async def test_a_file_may_be_renamed_and_moved(space, notes):
    id, _ = await several(space, notes, 2)
    (notes.folder / "pets").mkdir()
    moved = notes.of(id).rename(notes.folder / "pets/猫.md")
    await notes.sync()
    await space.ask(writes.EditMemory(id=id, text="Moved."))
    await notes.sync()
    assert moved.read_text().endswith("Moved.\n") and len(notes.files()) == 2


@on_the_loop
async def test_deleting_a_file_forgets_and_putting_it_back_restores(space, notes, tmp_path):
    id, other = await several(space, notes, 2)
    binned = notes.of(id).rename(tmp_path / "bin.md")
    await notes.sync()
    assert await space.texts(state="forgotten") == ["Note number 0."]
    binned.rename(notes.folder / "back.md")
    await notes.sync()
    assert await space.texts(state="forgotten") == []

    stale = (file := notes.of(other)).read_text()
    await space.ask(writes.ForgetMemory(other))
    await notes.sync()
    write(file, stale)
    await notes.sync()
    assert await space.texts(state="forgotten") == ["Note number 1."] and not file.exists()


@on_the_loop
@pytest.mark.parametrize("accident", ["vanished", "emptied", "too many"])
async def test_an_accident_forgets_nothing_and_the_files_come_back(space, notes, accident):
    count = 7 if accident == "too many" else 2
    await several(space, notes, count)
    for file in notes.files()[:5]:
        file.unlink()
    if accident == "vanished":
        shutil.rmtree(notes.root)
    await notes.sync()
    assert len(await space.memories()) == len(notes.files()) == count


@on_the_loop
async def test_a_folder_that_is_emptied_little_by_little_is_not_all_forgotten(space, notes):
    for id in await several(space, notes, 7):
        notes.of(id).unlink()
        await notes.sync()
    assert len(await space.memories()) == len(notes.files()) == 3


@on_the_loop
async def test_changes_to_different_fields_are_both_kept(space, notes):
    (id,) = await several(space, notes, 1)
    open_in_an_editor = (file := notes.of(id)).read_text()
    await space.ask(writes.EditMemory(id=id, tags=("garden",)))
    await notes.sync()
    for text in ("First try.", "Second try."):
        write(file, open_in_an_editor.replace("Note number 0.", text))
        await notes.sync()
        memory = await space.get(id)
        assert (memory.text, memory.tags, notes.files()) == (text, ("garden",), [file])
        assert "garden" in file.read_text()


@on_the_loop
@pytest.mark.parametrize("kept", ["Mine.", "Theirs."])
async def test_a_conflict_keeps_both_sides_until_one_is_deleted(space, notes, kept):
    (id,) = await several(space, notes, 1)
    edit(file := notes.of(id), "Note number 0.", "Mine.")
    await space.ask(writes.EditMemory(id=id, text="Theirs."))
    await notes.sync()
    (copy,) = notes.folder.glob("*conflict*")
    assert copy.read_text().endswith("Mine.\n") and file.read_text().endswith("Theirs.\n")
    assert await space.texts() == ["Theirs."] and copy.name in notes.problems()
    (file if kept == "Mine." else copy).unlink()
    await notes.sync()
    assert await space.texts() == [kept] and len(notes.files()) == 1 and not notes.problems()


@on_the_loop
async def test_an_edit_outlives_a_deletion_on_the_other_side(space, notes):
    edited, deleted, _ = await several(space, notes, 3)
    edit(notes.of(edited), "Note number 0.", "Mine.")
    await space.ask(writes.ForgetMemory(edited))
    notes.of(deleted).unlink()
    await space.ask(writes.EditMemory(id=deleted, text="Theirs."))
    await notes.sync()
    assert notes.of(edited).read_text().endswith("Mine.\n") and "forgotten" in notes.problems()
    assert notes.of(deleted).read_text().endswith("Theirs.\n")
    assert await space.texts() == ["Note number 2.", "Theirs."]


@on_the_loop
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\n---\nNote", "\nNote", "never closed"),
        ("Note number 0.", "", "no text"),
        ("importance: 5", "importance: 5\nkind: self", "cannot be turned"),
        ("importance: 5", "expires_at: 01/02/2030", "ambiguous"),
    ],
)
async def test_a_file_that_cannot_be_taken_is_left_alone_with_the_cause(space, notes, old, new, cause):
    (id,) = await several(space, notes, 1)
    good, before = (file := notes.of(id)).read_text(), await space.get(id)
    edit(file, old, new)
    await notes.sync()
    assert cause in notes.problems() and file.read_text() == good.replace(old, new) and await space.get(id) == before
    write(file, good)
    await notes.sync()
    assert not notes.problems()


@on_the_loop
async def test_what_was_done_while_it_was_stopped_counts_and_an_old_copy_undoes_nothing(stores, space, tmp_path):
    async with opened(stores, tmp_path / "vault", space) as notes:
        edited, deleted, _ = await several(space, notes, 3)
    shutil.copytree(notes.root, tmp_path / "backup")
    edit(notes.of(edited), "Note number 0.", "Edited.")
    notes.of(deleted).unlink()
    write(notes.folder / "new.md", "New.")
    for root in ("vault", "backup"):
        async with opened(stores, tmp_path / root, space) as notes:
            await notes.sync()
        assert await space.texts() == ["Edited.", "New.", "Note number 2."]
        assert sorted(file.read_text().splitlines()[-1] for file in notes.files()) == await space.texts()


@on_the_loop
async def test_without_its_state_it_takes_no_difference_for_an_edit(space, notes):
    id, _ = await several(space, notes, 2)
    write(notes.folder / ".orbitwell/state", b"damaged")
    edit(notes.of(id), "Note number 0.", "Mine.")
    await notes.sync()
    assert await space.texts() == ["Note number 0.", "Note number 1."]
    assert [file.read_text().splitlines()[-1] for file in notes.folder.glob("*conflict*")] == ["Mine."]


@on_the_loop
async def test_erasure_takes_every_copy_and_a_stale_file_brings_nothing_back(space, notes):
    id, kept = await space.remember("The code is zqxjvw."), await space.remember("Kept.")
    await notes.sync()
    stale = (file := notes.of(id)).read_text()
    edit(file, "The code", "My code")
    await space.ask(writes.EditMemory(id=id, text="Our code is zqxjvw."))
    write(notes.folder / "twin.md", "Our code is zqxjvw.")
    await notes.sync()
    for name in (".trash/old.md", f"{space.name}/a.md~", "elsewhere/broken.md"):
        write(notes.root / name, stale.replace("\n---\n", "\n[\n").encode("utf-16" if "~" in name else "utf-8"))
    assert "zqxjvw" in notes.problems()

    await space.ask(writes.ForgetMemory(id, erase=True))
    await notes.vault.scrub(space.name, Scrub())

    assert files_holding(notes.root, "zqxjvw") == []
    assert [path for path in notes.root.rglob("*") if ".md" in path.name] == [notes.of(kept)]
    write(file, stale)
    await notes.sync()
    assert await space.texts() == ["Kept."] and not file.exists()


@on_the_loop
async def test_erasing_a_space_takes_its_files_even_if_a_crash_lost_the_tombstones(stores, space, notes):
    await space.remember("The code is zqxjvw.")
    await notes.sync()
    await stores.log.append(
        Subject("facts", partition_of(space.name), "ingest"), [stores.seal(space.name, SpaceErased())]
    )
    await notes.vault.scrub(space.name, Scrub())
    assert notes.files() == files_holding(notes.root, "zqxjvw") == []


@on_the_loop
async def test_an_erased_space_is_still_followed_after_a_restart_until_its_folder_is_deleted(stores, space, tmp_path):
    async with opened(stores, tmp_path / "vault", space) as notes:
        id = await space.remember("The code is zqxjvw.")
        await notes.sync()
        shutil.copy(notes.of(id), notes.folder / "another zqxjvw.md")
        await notes.sync()
    await space.ask(erasing.EraseSpace(erase=True))
    async with opened(stores, tmp_path / "vault", space) as notes:
        await notes.vault.changes.catch_up()
        notes.vault.look_again()
        notes.vault.due &= {space.name}
        await notes.vault.round()
        assert notes.files() == files_holding(notes.root, "zqxjvw") == []
        shutil.rmtree(notes.folder)
        await notes.sync()
        assert not notes.folder.exists()


@asynccontextmanager
async def restored(file, data, embedder, name):
    async with AsyncExitStack() as stack:
        host = await stack.enter_async_context(wiring.embedded_host(Settings(data=data)))
        await restoring.fill(host, file, restoring.check(file))
        for service in STORES:
            await stack.enter_async_context(wiring.store_running(service, host, embedder))
        yield host, BusSpace(host, name)


@on_the_loop
async def test_a_restore_loses_nothing_that_the_vault_has_from_after_the_backup(stores, space, embedder, tmp_path):
    async with opened(stores, tmp_path / "vault", space) as notes:
        edited, deleted, untouched = await several(space, notes, 3)
        file = write(tmp_path / "backup", b"".join([chunk async for chunk in backup.stream(stores)]))
        edit(notes.of(edited), "Note number 0.", "Edited since.")
        notes.of(deleted).unlink()
        new = write(notes.folder / "new.md", "Written since.")
        await notes.sync()
        saved = notes.of(untouched).read_bytes()
    async with (
        restored(file, tmp_path / "data", embedder, space.name) as (host, earlier),
        opened(host, notes.root, earlier) as notes,
    ):
        await notes.sync()
        assert await earlier.texts() == [f"Note number {number}." for number in range(3)]
        assert notes.of(deleted) and notes.of(untouched).read_bytes() == saved
        assert "Remove that line" in notes.problems()
        write(new, "".join(line for line in new.read_text().splitlines(True) if "orbitwell_id" not in line))
        notes.of(edited).unlink()
        await notes.sync()
        assert await earlier.texts() == ["Edited since.", "Note number 1.", "Note number 2.", "Written since."]
        assert not notes.problems()


@on_the_loop
async def test_links_are_not_followed_and_a_strangers_id_is_not_taken_in(space, notes, tmp_path):
    outside = write(tmp_path / "outside/secret.md", "Outside.")
    write(notes.folder / "other.md", "---\norbitwell_id: ../abc\n---\nNo id at all.")
    write(notes.folder / "stranger.md", "---\norbitwell_id: abc\n---\nSomeone else's.")
    (notes.folder / "link.md").symlink_to(outside)
    (notes.folder / "linked").symlink_to(outside.parent)
    await notes.sync()
    assert await space.texts() == ["No id at all."] and outside.read_text() == "Outside."
    assert "stranger.md" in notes.problems()


@given(st.lists(st.text(min_size=1, max_size=128) | st.text("aA._\\ ", min_size=1, max_size=3), unique=True))
def test_each_space_has_a_folder_of_its_own_inside_the_vault(spaces):
    names = [folder_name(space) for space in spaces]
    assert len({name.casefold() for name in names}) == len(spaces)
    assert all(set(name).isdisjoint("./\\:\0") and len(name.encode()) < 255 for name in names)


PRIVATE = "<private>I have zqxgout.\nNote: since May.</private>"


@on_the_loop
async def test_a_private_passage_is_never_stored_and_never_leaves_its_file(stores, space, notes):
    head = "# Mine.\ndoctor: <private>Dr zqxwho</private>\nimportance: 7 # for now\n"
    body = f"Saw the doctor. {PRIVATE} Then lunch.\n"
    file = write(notes.folder / "day.md", f"---\n{head}---\n{body}")
    whole = write(notes.folder / "all.md", PRIVATE)
    await notes.sync()
    (memory,) = await space.memories()
    await space.ask(writes.EditMemory(id=memory.id, tags=("health",)))
    await notes.sync()
    assert {*head.splitlines(), "- health"} <= {*file.read_text().splitlines()} and file.read_text().endswith(body)

    edit(file, "lunch", "tea")
    await notes.sync()
    assert (await space.get(memory.id)).text.split() == ["Saw", "the", "doctor.", "Then", "tea."]
    await space.ask(writes.EditMemory(id=memory.id, text="Stayed in.", importance=2))
    await notes.sync()
    assert file.read_text().endswith(f"Stayed in.\n\n{PRIVATE}\n") and "# for now" in file.read_text()
    assert await space.texts() == ["Stayed in."] and not notes.problems() and whole.read_text() == PRIVATE

    await space.ask(writes.ForgetMemory(memory.id))
    await notes.sync()
    assert PRIVATE in file.read_text() and "private passages" in notes.problems()
    assert files_holding(stores.settings.data, "zqxgout") == files_holding(stores.settings.data, "zqxwho") == []
    await space.ask(writes.ForgetMemory(memory.id, erase=True))
    await notes.vault.scrub(space.name, Scrub())
    await notes.sync()
    (left,) = set(notes.files()) - {whole}
    assert left.read_text() == f"<private>Dr zqxwho</private>\n\n{PRIVATE}\n" and await space.texts() == []


_PIECES = st.sampled_from(["Tea.", " ", "\n", "猫", "a: b", "# c", "<private>one</private>", PRIVATE])
_VALUES = st.sampled_from(["x", "x # why", "<private>two</private>", "y <private>3\nk: 4</private>", "[a, b]"])


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["title", "mood", "tags"]), _VALUES), st.lists(_PIECES), st.booleans())
def test_a_rewritten_file_says_what_its_memory_does_and_keeps_every_passage(keys, pieces, same_text):
    old = "---\nsource: me\n" + "".join(f"{key}: {value}\n" for key, value in keys.items()) + "---\n" + "".join(pieces)
    text = without_private("".join(pieces)).strip() if same_text else "Other."
    new = f"---\ntitle: x\nimportance: 9\n---\n{text}\n"
    written = unstored.carried_over(old, new)
    assert merging.file_side(written, ZoneInfo("UTC")).marks == merging.file_side(new, ZoneInfo("UTC")).marks
    assert all(passage in written for passage in re.findall("(?s)<private>.*?</private>", old))
    assert ("# why" in written) == ("# why" in old)


@on_the_loop
async def test_a_secret_goes_to_its_file_and_back_unmasked(space, notes):
    told = "The key is " + "sk-" + "proj-" + "Zq7Xw2Lm9Rt4Vb8Nc3Hd6Jf1Kg5Ps0Ya" * 2 + " until March."
    id = await space.remember(told)
    await notes.sync()
    edit(notes.of(id), "March", "May")
    await notes.sync()
    assert (await space.get(id)).text == told.replace("March", "May")


@on_the_loop
@pytest.mark.parametrize("change", ["tags in the file", "memory", "forgotten", "deleted"])
async def test_a_vault_from_when_tags_and_private_passages_were_stored_as_typed_has_no_conflict(
    stores, space, notes, change
):
    await space.remember("Another.")
    now, text = stores.clock(), "Paid on the 25th." + ("" if change == "forgotten" else f" {PRIVATE} Monthly.")
    old = Memory(id=new_id(), text=text, at=now, created=now, updated=now)
    msgspec.structs.force_setattr(old, "tags", ("#private", "a, b"))
    sealed = stores.seal(space.name, MemoryRemembered(old, ((0, len(text)),)))
    await stores.log.append(Subject("facts", partition_of(space.name), "ingest"), [sealed])
    await notes.sync()
    # The file and the state, as they were written then.
    state = StateFile(folder := Folder(notes.folder))
    state.load()
    ((version, marks),) = (filed := state.state.filed[old.id]).versions.items()
    file = write(notes.of(old.id), write_note(old, ZoneInfo("UTC"), {VERSION: version}))
    folder.scan()
    filed.digest = folder.files[file.name].digest
    marks |= {name: derived_id(msgspec.json.encode(getattr(old, name)))[:12] for name in ("text", "tags")}
    state.save()

    if change == "tags in the file":
        edit(file, "a, b", "money")
        edit(file, "25th", "26th")
    elif change == "memory":
        await space.ask(writes.EditMemory(id=old.id, tags=("private", "money"), text="Paid on the 26th."))
    elif change == "forgotten":
        await space.ask(writes.ForgetMemory(old.id))
    else:
        file.unlink()
    await notes.sync()

    assert not notes.problems()
    if change in ("forgotten", "deleted"):
        assert await space.texts() == ["Another."] and len(notes.files()) == 1
    else:
        memory = await space.get(old.id)
        assert (memory.tags, "26th" in memory.text) == (("private", "money"), True)
        assert file.read_text().count(PRIVATE) == 1 and "26th" in file.read_text() and len(notes.files()) == 2


@on_the_loop
async def test_an_erased_note_stays_erased_when_another_device_brings_it_back(stores, space, tmp_path):
    async with opened(stores, tmp_path / "vault", space) as notes:
        file = write(notes.folder / "code.md", "The code is zqxjvw.")
        await notes.sync()
        stale, (memory,) = file.read_text(), await space.memories()
        await space.ask(writes.ForgetMemory(memory.id, erase=True))
        await notes.sync()
        write(file, "The code is zqxjvw.")
        await notes.sync()
        assert await space.texts() == [] and "has been erased" in notes.problems()
        write(file, "A new code.").rename(notes.folder / "new code.md")
        await notes.sync()
        assert await space.texts() == ["A new code."]
    await space.ask(erasing.EraseSpace(erase=True))
    async with opened(stores, tmp_path / "vault", space) as notes:
        write(file, stale)
        await notes.sync()
        assert notes.files() == [] and not notes.problems()


def test_folders_may_be_nested_deeper_than_calls(tmp_path):
    deep = tmp_path
    for _ in range(1100):
        (deep := deep / "a").mkdir()
    (note := deep / "note.md").write_text("Deep.")
    try:
        (folder := Folder(tmp_path)).scan()
        assert len(folder.files) == 1
    finally:  # since pytest's own clearing up is recursive
        note.unlink()
        for each in (deep, *deep.parents)[:1100]:
            each.rmdir()


@on_the_loop
async def test_a_template_is_neither_stored_nor_given_an_id(stores, space, tmp_path):
    async with opened(stores, tmp_path / "vault", space) as notes:
        template = write(notes.folder / "Templates/Day.md", "## What went well")
        write(notes.folder / "Day.md", "The kiln was relined.")
        await notes.sync()
        assert (await space.texts(), template.read_text()) == (["The kiln was relined."], "## What went well")
