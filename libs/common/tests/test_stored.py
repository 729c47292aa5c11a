import asyncio
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Struct

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime import database, stored
from orbitwell_common.runtime.columns import Stored
from orbitwell_common.runtime.database import Changes, Database, Engine
from orbitwell_common.runtime.queries import Parameters
from orbitwell_common.runtime.tables import Owed, Tables

ENGINE = Engine()
TIME = datetime(2026, 1, 1, tzinfo=UTC)


class Note(Struct, frozen=True):
    id: str
    text: str
    at: datetime = TIME


class NoteColumns(Struct):
    text: str
    raw: bytes


def note_columns(note: Note) -> NoteColumns:
    return NoteColumns(note.text, note.text.encode())


NOTES = Stored(Note, note_columns, lambda note: note.text.split())


def opened(folder):
    file = Database(ENGINE, folder / "notes.duckdb", [NOTES, Owed], "test")
    if file.begin():
        file.open(1)
    return file


def notes_of(file, space="s"):
    tables = Tables(file.load(space), space, file)
    return tables, tables.stored(NOTES)


async def save(file, table, space="s", meanwhile=lambda: None):
    rows = table.unsaved()
    file.save({Note: Changes([(space, id) for id in rows], [(space, row) for row in rows.values() if row])}, 1, False)
    meanwhile()
    await table.saved(rows)
    file.index([Note])


@pytest.fixture(autouse=True, scope="module")
def as_if_large():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (("CACHED", 1), ("_ROW", 1e9), ("_KEPT_SECONDS", 0)):
            patch.setattr(stored, name, value)
        patch.setattr(database, "_INDEXED_FROM", 3)
        yield


CHANGES = st.tuples(st.sampled_from("abcde"), st.sampled_from([None, "red", "red fox", "'); --\0 狐"]))


@settings(max_examples=15, deadline=None)
@given(st.lists(st.tuples(st.lists(CHANGES, max_size=5), st.sampled_from(["keep", "save", "reopen"]), CHANGES)))
def test_a_stored_table_answers_as_a_dictionary_whatever_is_saved_or_cached(tmp_path_factory, steps):
    async def run():
        file, expected = opened(tmp_path_factory.mktemp("notes")), {}
        (tables, table), (_, theirs) = notes_of(file), notes_of(file, "other")

        def change(id, text):
            if text:
                table.put(Note(id, text))
                expected[id] = Note(id, text)
            else:
                assert table.pop(id) == expected.pop(id, None)

        theirs.put(Note("a", "red"))
        for changes, then, late in steps[:5]:
            for each in changes:
                change(*each)
            if then != "keep":
                await save(file, theirs, "other")
                await save(file, table, meanwhile=lambda late=late: change(*late))
            if then == "reopen":
                await save(file, table)
                file.scrub()
                tables, table = notes_of(file)
            rows, parameters = [expected[id] for id in sorted(expected)], Parameters()
            table.trim()
            assert (len(table), [id for id in "abcde" if id in table]) == (len(rows), sorted(expected))
            assert table.having("red", "fox") == [row for row in rows if "red" in row.text]
            table.trim()
            assert await table.fetch([table.code(id) for id in "abcde"]) == rows
            table.trim()
            assert [table.get(id) for id in "abcde"] == [expected.get(id) for id in "abcde"]
            sql = f'SELECT id, text, raw FROM "Note" WHERE text != {parameters("red")} ORDER BY id'
            found = await tables.query(sql, parameters).fetch()
            assert found == [(row.id, row.text, row.text.encode()) for row in rows if row.text != "red"]
            table.trim()
            assert table.in_order() == rows
        file.retire()

    asyncio.run(run())


async def test_opening_reads_no_row_and_a_file_that_was_let_go_is_not_opened_again(tmp_path):
    _, table = notes_of(file := opened(tmp_path))
    for id in "abc":
        table.put(Note(id, "red"))
    await save(file, table)
    _, table = notes_of(file)
    assert table["a"] == Note("a", "red")
    file.retire()
    assert ("b" in table, len(table.codes_having("red"))) == (True, 3)
    with pytest.raises(Unavailable, match="moving"):
        table.get("b")


async def test_a_file_is_let_go_when_duckdb_holds_too_much_and_is_still_read(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_HELD", 0)
    _, table = notes_of(file := opened(tmp_path))
    table.put(Note("a", "red"))
    await save(file, table)
    assert file.may_hold_too_much
    file.relieve()
    assert not file.may_hold_too_much
    assert notes_of(file)[1]["a"] == Note("a", "red")
    file.retire()


async def test_reads_go_on_while_the_file_is_written_and_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_HELD", 0)
    tables, table = notes_of(file := opened(tmp_path))
    for id in range(50):
        table.put(Note(str(id), "red"))
    await save(file, table)

    async def rewrite():
        for id in range(4):
            table.put(note := Note(str(id), "red fox"))
            await asyncio.to_thread(file.save, {Note: Changes([("s", note.id)], [("s", note)])}, 1, True)
            await table.saved({note.id: note})
            await asyncio.to_thread(file.index, [Note])
            await asyncio.to_thread(file.relieve)
            await asyncio.to_thread(file.scrub)

    rewriting, counts = asyncio.create_task(rewrite()), []
    while not rewriting.done():
        counts += await tables.query('SELECT count(*) FROM "Note"').fetch()
    await rewriting
    assert (set(counts), len(notes_of(file)[1].having("fox"))) == ({(50,)}, 4)
    file.retire()
