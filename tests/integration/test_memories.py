from concurrent.futures import ThreadPoolExecutor

import pytest


def listed(space, **filters):
    return [memory["text"] for memory in space.call("GET", "memories", **filters)["items"]]


def test_a_memory_reads_back_with_what_was_set(space):
    fields = {
        "text": "  Mika feeds the rye starter on Sundays.\r\n\0",
        "ref": "../notes/<1>",
        "title": "Rye starter",
        "tags": ["baking", "家族"],
        "domain": ["life"],
        "source": "diary",
        "importance": 7,
        "certainty": 0.9,
        "pinned": True,
        "anchor": True,
    }
    written = space.call("POST", "memories", **fields, at="2026-03-14T21:05:00+09:00", emotion=0.8)
    assert (written["duplicate"], written["indexed"]) == (False, True)
    memory = space.call("GET", f"memories/{written['id']}")
    assert {name: memory[name] for name in fields} == fields
    assert (memory["at"], memory["valence"], memory["arousal"], memory["mass"]) == ("2026-03-14T12:05:00Z", 0.9, 0.8, 1)


def test_a_memory_is_the_same_if_its_text_and_ref_are(space):
    first = space.remember("Tea, no sugar.", ref="a")
    assert space.call("POST", "memories", text="Tea, no sugar.", ref="a", tags=["new"]) == {
        "id": first,
        "duplicate": True,
        "indexed": True,
        "amended": ["tags"],
    }
    assert space.remember("Tea, no sugar.", ref="b") != first
    assert space.state()["memories"] == 2


def test_the_same_write_from_many_clients_at_once_is_stored_once(space):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: space.call("POST", "memories", text="Once."), range(8)))
    assert len({reply["id"] for reply in replies}) == sum(not reply["duplicate"] for reply in replies) == 1


def test_a_batch_answers_in_order_and_a_retry_completes_it(space):
    earlier = space.remember("two")
    items = space.call("POST", "memories/batch", memories=[{"text": text} for text in ("one", "two", "one")])["items"]
    assert [item["duplicate"] for item in items] == [False, True, True]
    assert (items[1]["id"], items[2]["id"]) == (earlier, items[0]["id"])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"text": " "}, "memories[1]"),
        ({"text": "b", "at": "soon"}, "memories[1].at"),
        ({"text": "b", "supersedes": "x"}, "'x'"),
    ],
)
def test_a_batch_with_one_bad_item_writes_nothing(space, bad, cause):
    response = space.attempt("POST", "memories/batch", memories=[{"text": "a"}, bad])
    assert response.is_client_error
    assert cause in response.json()["error"]["message"]
    assert space.state()["memories"] == 0


def test_an_edit_changes_what_is_found_and_nothing_else(space):
    id = space.remember("The spare key is under the flowerpot.", title="Key", tags=["home"])
    other = space.remember("A flowerpot broke in the storm.")
    space.call("PATCH", f"memories/{id}", text="The dentist is on Thursday.", title=None)
    memory = space.call("GET", f"memories/{id}")
    assert (memory["title"], memory["tags"]) == (None, ["home"])
    assert space.found("when is my tooth appointment?")[0] == id
    assert space.found("spare key under the flowerpot")[0] == other
    assert (
        space.remember("The dentist is on Thursday.") == id != space.remember("The spare key is under the flowerpot.")
    )
    assert space.attempt("PATCH", f"memories/{other}", text="The dentist is on Thursday.").status_code == 409


def test_a_forgotten_memory_is_hidden_until_restored_or_remembered_again(space):
    id = space.remember("The ferry leaves at noon.")
    for bring_back in (
        lambda: space.call("POST", f"memories/{id}/restore"),
        lambda: space.remember("The ferry leaves at noon."),
    ):
        for _ in range(2):
            space.call("DELETE", f"memories/{id}")
        assert space.attempt("GET", f"memories/{id}").status_code == 404
        assert (space.found("ferry"), listed(space), space.state()["memories"]) == ([], [], 0)
        assert listed(space, state="forgotten") == ["The ferry leaves at noon."]
        bring_back()
        assert space.found("when does the boat depart?") == [id]


def test_an_expired_memory_is_not_recalled_but_can_be_read(space):
    id = space.remember("The door code is 4417 this week.", expires_at="2026-01-08")
    assert space.found("door code", now="2026-01-07") == [id]
    assert space.found("door code", now="2026-01-08") == listed(space) == []
    assert space.call("GET", "memories", state="expired")["items"][0]["id"] == id


def test_a_kind_decides_expiry_and_whether_it_is_evidence(space):
    task, whisper = space.remember("Renew the passport.", kind="task"), space.remember("I felt calm.", kind="whisper")
    assert space.call("GET", f"memories/{task}")["expires_at"]
    assert space.found("I felt calm.") == [task]
    space.call("PATCH", f"memories/{whisper}", kind="note")
    assert space.found("a peaceful mood")[0] == whisper


def test_listing_filters_and_pages_newest_first(space):
    space.remember_all(
        [
            {"text": "oldest loaf", "at": "2026-01-01", "tags": ["test", "Bread"], "domain": "life"},
            {"text": "middle loaves", "at": "2026-02-01", "tags": ["latest", "bread"], "pinned": True},
            {"text": "newest", "at": "2026-03-01T18:00", "source": "agent"},
        ]
    )
    page = space.call("GET", "memories", limit=2)
    assert (page["total"], page["next_offset"]) == (3, 2)
    assert listed(space, limit=2) + listed(space, offset=2) == ["newest", "middle loaves", "oldest loaf"]
    assert (
        listed(space, tag="test")
        == listed(space, tag=["bread", "test"])
        == listed(space, domain="life")
        == ["oldest loaf"]
    )
    assert listed(space, pinned=True) == listed(space, q="middle") == ["middle loaves"]
    assert listed(space, source="agent") == listed(space, since="2026-02-02", until="2026-03-01") == ["newest"]


def test_relations_are_typed_and_keep_the_higher_confidence(space):
    cause, effect = space.remember("It rained."), space.remember("The picnic moved indoors.")
    link = f"memories/{cause}/relations"
    space.call("POST", link, target=effect, type="causes", confidence=0.9, reason="wet grass")
    assert space.call("POST", link, target=effect, type="causes", confidence=0.2)["reason"] == "wet grass"
    assert space.attempt("POST", link, target=cause).status_code == 422
    assert space.attempt("POST", link, target="nothing").status_code == 404
    [relation] = space.call("GET", f"memories/{effect}")["relations"]
    assert (relation["source"], relation["type"], relation["confidence"]) == (cause, "causes", 0.9)
    space.call("DELETE", f"{link}/{effect}")
    assert space.call("GET", f"memories/{effect}")["relations"] == []


def test_a_superseded_memory_names_its_successor_while_that_one_lives(space):
    old = space.remember("I work at Halden Mills.")
    new = space.remember("I now work at Orlo Labs.", supersedes=old)
    assert space.call("GET", f"memories/{old}")["superseded_by"] == new
    space.call("DELETE", f"memories/{new}")
    memory = space.call("GET", f"memories/{old}")
    assert (memory["superseded_by"], memory["relations"]) == (None, [])


def test_a_comment_is_shown_with_its_memory_and_never_searched(space):
    id, other = space.remember("We moved house in May."), space.remember("A xylophone is in the attic.")
    comments = [space.call("POST", f"memories/{id}/comments", text="xylophone xylophone", author="Wren") for _ in "12"]
    assert space.call("GET", f"memories/{id}")["comments"] == comments[:1] == comments[1:]
    assert space.found("xylophone")[0] == other
    assert listed(space, q="xylophone") == ["A xylophone is in the attic."]


def test_a_space_holds_at_most_twelve_anchors(space):
    space.remember_all([{"text": f"anchor {number}", "anchor": True} for number in range(12)])
    assert "12 anchors" in space.attempt("POST", "memories", text="one more", anchor=True).text


def test_settings_change_only_what_is_given(space):
    assert space.call("GET", "settings")["time_zone"] == "UTC"
    space.call("PATCH", "settings", time_zone="Asia/Tokyo", user_name="Mika")
    space.call("PATCH", "settings", agent_name="Wren")
    assert space.attempt("PATCH", "settings", time_zone="../etc/passwd").status_code == 422
    settings = space.call("GET", "settings")
    assert (settings["time_zone"], settings["user_name"], settings["agent_name"]) == ("Asia/Tokyo", "Mika", "Wren")
