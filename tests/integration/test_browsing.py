"""Lists, histories and the map leave nothing out in silence."""

import pytest

pytestmark = pytest.mark.parametrize("topology", ["serve"], indirect=True)

CAT = "The cat sleeps on the radiator."


def listed(space, **fields):
    return [each["id"] for each in space.call("GET", "memories", **fields)["items"]]


def test_a_text_that_is_remembered_again_takes_what_is_new_and_names_what_it_does_not(space):
    id = space.remember(CAT, tags=["home"], importance=7, at="2024-01-01")
    more = {"title": "Mochi", "tags": ["#pets"], "anchor": True, "pinned": False, "importance": 3, "at": "2025-01-01"}
    reply = space.call("POST", "memories", text=CAT, **more)
    assert (reply["id"], reply["duplicate"]) == (id, True)
    assert (set(reply["amended"]), set(reply["ignored"])) == ({"title", "tags", "anchor"}, {"importance", "at"})
    memory = space.call("GET", f"memories/{id}")
    assert [memory[name] for name in ("title", "tags", "anchor", "importance")] == ["Mochi", ["home", "pets"], True, 7]
    before = space.state()
    assert "amended" not in space.call("POST", "memories", text=CAT, **more)
    for cautious in ({"restore": False}, {"amend": False}):
        space.remember(CAT, title="Other", **cautious)
    assert space.state() == before


def test_a_token_that_may_only_add_cannot_amend(instance, space):
    space.remember(CAT)
    token = instance.http.post("/api/v1/tokens", json={"access": "write"})
    headers, before = {"Authorization": f"Bearer {token.json()['token']}"}, space.state()
    again = {"text": CAT, "title": "Mine", "tags": ["private"]}
    assert space.request("POST", "memories", json=again, headers=headers).is_success
    assert space.request("POST", "memories/batch", json={"memories": [again]}, headers=headers).is_success
    assert space.state() == before


def test_a_list_by_meaning_filters_first_has_pages_and_reaches_the_forgotten_and_the_expired(space):
    near = space.remember_all([{"text": f"My kitten purrs for {n} minutes."} for n in range(35)])
    far = space.remember("The tax return is due in May.", pinned=True)
    forgotten, other = space.remember(CAT), space.remember("The oven runs hot.")
    expired = space.remember("Cat food is on offer.", expires_at="2020-01-01")
    for id in (forgotten, other):
        space.call("DELETE", f"memories/{id}")
    asked = {"q": "feline", "by": "meaning", "limit": 30}
    assert listed(space, **asked, pinned=True) == [far]
    assert listed(space, **asked, state="forgotten") == [forgotten, other]
    assert listed(space, **asked, state="expired") == [expired]
    *both, last = [*listed(space, **asked), *listed(space, **asked, offset=30)]
    assert (sorted(both), last) == (sorted(near), far)
    assert listed(space, q="kitten 17", by="meaning")[0] == near[17]
    assert space.call("GET", "census")["memories"] == space.call("GET", "memories")["total"] == 36


def test_recalls_give_way_to_edits_in_a_history_and_the_rest_is_on_further_pages(space):
    id = space.remember(CAT, title="First")
    space.call("PATCH", f"memories/{id}", title="Second", tags=["pets"])
    for _ in range(4):
        space.recall("where does the cat sleep?", passive=False)
    page = space.call("GET", f"why/{id}", limit=3)
    told = [(each["what"], each["title"], each["tags"]) for each in page["items"]]
    assert told == [("remembered", "First", None), ("edited", "Second", ["pets"]), ("recalled", None, None)]
    rest = space.call("GET", f"why/{id}", offset=page["next_offset"])
    assert ([each["what"] for each in rest["items"][1:]], rest["next_offset"]) == (["recalled"] * 3, None)
    space.call("DELETE", f"memories/{id}")
    assert "First" not in space.attempt("GET", f"why/{id}").text


def test_the_map_plays_memories_in_the_order_in_which_they_happened(space):
    days = ["2024-06-01", "2024-01-01", "2024-03-01"]
    ids = space.remember_all([{"text": f"Walk number {n}.", "at": f"{day}T12:00Z"} for n, day in enumerate(days)])
    space.call("POST", f"memories/{ids[1]}/relations", target=ids[2])
    space.call("POST", "feedback", query="a stroll", used=ids[1:2])
    drawn = space.call("GET", "map")
    day_of = [time[:10] for time in drawn["steps"]]
    assert [day_of[step] for step in drawn["points"]["born"]] == days
    assert [day_of[step] for step, *_ in drawn["links"]] == ["2024-03-01"]
    assert [step for step, *_ in drawn["moves"]] == [len(day_of) - 1]
    assert day_of == sorted(day_of)
