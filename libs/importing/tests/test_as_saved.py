"""Files as people save and type them read like clean ones."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.domain.records import Memory
from orbitwell_common.text.tags import normalised
from orbitwell_importing import objects, streams
from orbitwell_importing.markdown import file_name, read_note, write_note
from orbitwell_importing.reading import Options, Reading
from orbitwell_importing.times import Times
from tests.imports.samples import RYE, Found, write

SHAPES = {
    "a.csv": 'text,tags\n"{}\nline two",pets\n',
    "a.jsonl": '{{"text": "{}\\nline two", "tags": ["pets"]}}\n',
    "a.md": "---\ntags: [pets]\n---\n{}\nline two\n",
}
SAVED = [
    *[("猫の名前はこむぎ", name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp932", "euc_jp")],
    *[(text, "cp932") for text in ("東京出張", "ソファーとテーブル")],
    *[(text, "gb18030") for text in ("杭州", "下周三要去杭州出差🐈")],
    ("Zoë’s café", "cp1252"),
]
TABLE = (
    "Text,Date,Importance,Valence,Pinned\nFeed the cat,2026-03-14,7,0.5,true\nWater the fern,2026-03-02,3,0.25,false\n"
)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("text", "encoding"), SAVED)
def test_encodings_and_line_ends_make_no_difference(tmp_path, name, text, encoding):
    for ending in ("\r\n", "\r"):
        (memory,) = Found(
            write(tmp_path / name, SHAPES[name].format(text).replace("\n", ending).encode(encoding))
        ).memories
        assert (memory.text, memory.tags) == (f"{text}\nline two", ("pets",))


def test_an_encoding_is_judged_where_the_ascii_ends_and_can_be_named(tmp_path):
    rows = "text\n" + ("plain " * 500 + "\n") * 200
    assert Found(write(tmp_path / "a.csv", (rows + "猫の名前はこむぎ").encode("cp932"))).texts[-1] == "猫の名前はこむぎ"
    assert Found(write(tmp_path / "a.txt", "臺灣的貓".encode("big5")), encoding="big5").texts == ["臺灣的貓"]
    for marked in ("utf-8-sig", "utf-16", "utf-32"):
        assert Found(write(tmp_path / "a.txt", "My 貓".encode(marked)), encoding="big5").texts == ["My 貓"]


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.replace(",", ";").replace("0.", "0,"),
        TABLE.replace(",", "\t").replace("true", "TRUE").replace("false", "No"),
        "sep=|\n" + TABLE.replace(",", "|"),
        TABLE.replace(",", " , "),
        "Notes,,,,\nExported in March,,,,\n,,,,\n" + TABLE + ",,,,\n\n",
        TABLE.replace("Text,Date,Importance", "本文,日付,IMPORTANCE (1-10)").replace(",7,", ",７.0,"),
        TABLE.replace("2026-03-14", "14/03/2026").replace("2026-03-02", "02/03/2026"),
        TABLE.replace("2026-03-14", "3/14/2026").replace("2026-03-02", "3/2/2026"),
        TABLE.replace("\n", ",\n"),
        f"```csv\n{TABLE}```\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    clean, found = Found(write(tmp_path / "a.csv", TABLE)), Found(write(tmp_path / "b.csv", saved))
    assert [(each.at, each.importance, each.pinned) for each in clean.memories] == [
        ("2026-03-14", 7, True),
        ("2026-03-02", 3, False),
    ]
    assert (found.memories, found.skips) == (clean.memories, {})


def test_a_row_that_could_be_misread_is_skipped_with_its_line_and_the_remedy(tmp_path):
    file = write(tmp_path / "a.csv", 'text,date\nOne,01/02/2024\nTwo,soon\nA, b,2024-01-01\nFine,\n"Open,\nLost,\n')
    found = Found(file)
    assert found.texts == ["Fine"]
    wanted = {2: "'01/02/2024' is ambiguous", 3: "not a date", 4: "more cells", 6: "never closed"}
    assert all(cause in found.skips[f"a.csv, line {line}"] for line, cause in wanted.items())
    assert [Found(file, dates=order).memories[0].at for order in ("dmy", "mdy")] == ["2024-02-01", "2024-01-02"]


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        (
            "2026-03-14",
            "2026/3/14|2026.03.14|14.03.2026|20260314|46095|2026年3月14日(土)|令和8年3月14日|２０２６－０３－１４",
        ),
        ("2026-03-14", "14 Mar 2026|March 14th, 2026|Saturday, 14 March 2026|14-Mar-26|3/14/2026|[[2026-03-14]]"),
        ("2026-03-14T21:05:00+09:00", "2026-03-14 21:05|3/14/2026 9:05 PM|2026年3月14日 午後9時05分|46095.878472222"),
        ("2026-03-14T21:05:00+09:00", "Sat, 14 Mar 2026 21:05:00 +0900|2026/03/14 21:05 JST|Sat Mar 14 21:05:00 2026"),
        ("2026-03-14T12:05:00+00:00", "2026-03-14t12:05z|2026-03-14 12:05:00 UTC|1773489900|1773489900000"),
    ],
)
def test_spellings_of_a_time_mean_the_same(meant, spellings):
    times = Times(Reading(Options(time_zone="Asia/Tokyo")))
    assert {times.read(spelling, "") for spelling in spellings.split("|")} == {meant}


@pytest.mark.parametrize(
    "spelling", ["26/03/14", "1.77E+09", "2026", "March 2026", "2026-02-30", "14 Mar 2026 9:05 CST"]
)
def test_a_time_that_lacks_a_part_is_never_guessed(spelling):
    with pytest.raises(OrbitwellError):
        Times(Reading()).read(spelling, "")


@pytest.mark.parametrize(
    "head",
    [
        "---\ntitle: 'Cats: a list'\ntags: [pets, 猫]\npinned: true\n---",
        "\n--- \nTitle: Cats: a list\nTags: pets, 猫\nPINNED: Yes\n---  ",
        "---\ntitle:Cats: a list\ntags:\n\t- pets\n\t- 猫\npinned:\ttrue\n...",
        "---\n# mine\ntitle：Cats: a list\ntags: #pets #猫\npinned: no\npinned: 'true'\n---",
    ],
)
def test_frontmatter_that_was_typed_by_hand_is_understood(head):
    fields = read_note(f"{head}\nBody", "", Reading()).fields
    assert fields == {"title": "Cats: a list", "tags": ["pets", "猫"], "pinned": True, "text": "Body", "extra": None}


@pytest.mark.parametrize(
    "head",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)),
        "a: " + "[" * 500 + "]" * 500,
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100)),
    ],
    ids=["aliases", "brackets", "aliases within aliases"],
)
def test_frontmatter_cannot_explode(tmp_path, head):
    assert "nested deeper" in Found(write(tmp_path / "a.md", f"---\n{head}\n---\nBody")).skips["a.md"]


def memory(**fields):
    now = datetime(2026, 3, 14, tzinfo=UTC)
    return Memory(**{"id": "1234567e89", "text": "Body", "at": now, "created": now, "updated": now} | fields)


def test_unknown_keys_and_values_that_do_not_fit_are_written_back_as_they_were():
    odd = "kind: recipe\nnothing:\ntyped: !!python/name:os.getcwd ''\nfirst: &a [1, 2]\nagain: *a\n"
    text = RYE.replace("importance: 6\n", f"importance: high\n{odd}")
    written = write_note(memory(extra=read_note(text, "", Reading()).fields["extra"]), ZoneInfo("UTC"))
    before, after = (yaml.load(each.split("---\n")[1], yaml.BaseLoader) for each in (text, written))
    kept = ("activation_count", "diary_id", "facets", "why_remembered", "importance", "kind", "nothing", "again")
    assert {key: after[key] for key in kept} == {key: before[key] for key in kept}
    assert "\ndiary_id: 007\n" in written and "\ntyped: !!python/name:os.getcwd ''\n" in written


MARKUP = st.lists(
    st.sampled_from(["---", "\n", "../", ": ", "#", "'", '"', "null", "*a", " "]) | st.text(max_size=5)
).map("".join)
LABEL = MARKUP.map(str.strip).filter(lambda text: 0 < len(text) < 200)


@given(LABEL, LABEL, st.lists(LABEL, unique=True, min_size=1, max_size=3), st.dictionaries(MARKUP, MARKUP, max_size=2))
def test_any_words_stay_words_in_a_file_and_its_name(text, title, tags, extra):
    posing = {"orbitwell_id": "other", "Tags": "[other]"}
    original = memory(
        text=text.replace("\r", "r").replace("\0", "0"), title=title, tags=tuple(tags), extra=extra | posing
    )
    note = read_note(write_note(original, ZoneInfo("UTC")), "", Reading())
    assert (note.id, note.fields["text"], note.fields["title"], note.fields["tags"]) == (
        "1234567e89",
        original.text,
        title,
        list(normalised(tuple(tags))),
    )
    assert (
        set(name := file_name(original)).isdisjoint('/\\:*?"<>|#[]\n') and name[0] != "." and len(name.encode()) < 200
    )


@given(MARKUP)
def test_any_frontmatter_is_read_or_refused_with_a_cause(head):
    try:
        assert read_note(f"---\nkey: {head}\n---\nBody", "", Reading()).fields["text"].endswith("Body")
    except OrbitwellError as error:
        assert "frontmatter" in str(error)


@settings(max_examples=40)
@given(st.lists(LABEL, min_size=1, max_size=20), st.integers(8, 64), st.sampled_from([None, 2]), st.booleans())
def test_json_reads_the_same_wherever_the_stream_is_cut(tmp_path_factory, texts, size, indent, listed):
    records = [{"text": f"<{text}>".replace("\r", ""), "number": 12345.5, "flag": False} for text in texts]
    parts = [json.dumps(record, indent=indent) for record in records]
    file = write(tmp_path_factory.mktemp("cut") / "a.json", f"[{', '.join(parts)}]" if listed else "\n".join(parts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "_PIECE_BYTES", size)
        patch.setattr(objects, "_LOOKAHEAD", size)
        assert Found(file).texts == [record["text"] for record in records]


def test_json_that_was_edited_by_hand_or_wrapped_is_understood(tmp_path):
    text = '{"version": 2, "memories": [\n{"text": "a,] // b",}, // mine\n{"text": oops}, {"text": "c"},\n], "end": 1}'
    found = Found(write(tmp_path / "a.json", text))
    assert (found.texts, list(found.skips)) == (["a,] // b", "c"], ["a.json, item 2"])


def test_every_list_of_a_wrapper_is_read_or_reported(tmp_path):
    lists = {"memories": [{"text": "a"}], "tags": [], "turns": [{"role": "user", "text": "b"}], "more": [{"text": "c"}]}
    found = Found(write(tmp_path / "a.json", lists))
    assert found.texts == ["a", "b"] and "not read" in found.skips["a.json"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,title,kind\n1,Rye,note\n2,Cat,fact\n", "header"),
        ("conversations.json", "", "empty"),
        ("a.md", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x01\x02" + bytes(range(256)), "not text"),
    ],
)
def test_a_file_without_texts_is_not_taken_for_one_with(tmp_path, name, content, cause):
    found = Found(write(tmp_path / name, content))
    assert found.texts == [] and cause in found.skips[name]
