"""The census, the map and the record of the gate's decisions."""

import math

import pytest

from tests.support import files_holding

TEXTS = (
    *("I am allergic to peanuts.", "Shellfish gives me a rash.", "The cat sleeps on the sofa."),
    *("Our kitten naps on the couch.", "The database runs on port 5432.", "We deploy the server on Mondays."),
)


@pytest.fixture
def ids(space):
    return space.remember_all([{"text": text, "tags": ["a"], "at": "2025-03-03T15:30:00Z"} for text in TEXTS])


def test_the_census_counts_by_local_day_and_leaves_out_the_forgotten(instance, space, ids):
    space.call("PATCH", "settings", time_zone="Asia/Tokyo")
    space.call("DELETE", f"memories/{ids[0]}")
    space.record("c", [{"role": "user", "text": "Hello.", "at": "2025-03-03T23:59"}])
    census = space.call("GET", "census")
    assert (census["memories"], census["conversations"], census["tags"]) == (5, 1, {"a": 5})
    assert [tuple(day.values()) for day in census["days"]] == [("2025-03-03", 0, 1), ("2025-03-04", 5, 0)]
    assert space.name in instance.http.get("/api/v1/spaces").json()["items"]


def test_the_map_tells_the_past_of_the_field_and_changes_nothing(space, ids):
    space.call("POST", f"memories/{ids[0]}/relations", target=ids[1])
    for _ in range(2):
        space.call("POST", "feedback", query="where does the cat sleep?", used=[ids[0]])
    before, drawn = space.state(), space.call("GET", "map")
    assert (space.state(), space.call("GET", "map")) == (before, drawn)
    assert (drawn["points"]["id"], drawn["points"]["born"], drawn["links"]) == (ids, [0, 1, 2, 3, 4, 5], [[6, 0, 1]])
    places = list(zip(drawn["points"]["x"], drawn["points"]["y"], strict=True))
    assert min((0, 1, 3, 4, 5), key=lambda point: math.dist(places[point], places[2])) == 3
    (first, _, lighter, *_), (second, _, mass, dx, dy) = (move for move in drawn["moves"] if move[1] == 0)
    assert (first, second) == (7, 8)
    assert 1 < lighter < mass == pytest.approx(space.call("GET", f"memories/{ids[0]}")["mass"], abs=1e-3)
    assert math.dist((places[0][0] + dx, places[0][1] + dy), places[2]) < math.dist(places[0], places[2])

    space.call("DELETE", "learning")
    assert [9, 0, 1, 0, 0] in space.call("GET", "map")["moves"]
    space.call("DELETE", f"memories/{ids[0]}")
    drawn = space.call("GET", "map")
    assert (drawn["points"]["id"], drawn["links"], drawn["moves"]) == (ids[1:], [], [])


def test_turns_are_on_the_map_only_when_asked_for(space):
    said = space.record("c", [{"role": "user", "text": TEXTS[0]}])
    assert [space.call("GET", "map", turns=turns)["points"]["id"] for turns in (False, True)] == [[], said]


def test_decisions_are_paged_newest_first_within_their_space(instance, space, ids):
    elsewhere = instance.space(f"{space.name}-other")
    spoke = space.ambient("what am I allergic to?")
    for _ in range(300):  # more than the first stretch that is read
        elsewhere.ambient("thanks")
    silent = space.ambient("thanks")
    page = space.call("GET", "decisions", limit=1)
    assert [(each["recall_id"], each["prompt"], each["reason"]) for each in page["items"]] == [
        (silent["recall_id"], None, "filler")
    ]
    rest = space.call("GET", "decisions", before=page["next_before"])
    assert rest == space.call("GET", "decisions", spoke=True)
    assert [(each["recall_id"], each["prompt"]) for each in rest["items"]] == [
        (spoke["recall_id"], "what am I allergic to?")
    ]
    assert elsewhere.attempt("GET", f"decisions/{rest['items'][0]['seq']}").status_code == 404


def test_a_decision_keeps_its_scores_and_block_until_what_it_quotes_goes(instance, space):
    id = space.remember("I am allergic to quandongs.")
    real = space.ambient("what am I allergic to?", explain=True)
    path = f"decisions/{space.call('GET', 'decisions')['items'][0]['seq']}"
    account = space.call("GET", path)
    assert "quandongs" in account["block"] == real["block"]
    assert account["candidates"][0]["score"] == real["explanation"]["candidates"][0]["score"]
    space.call("DELETE", f"memories/{id}")
    assert "quandongs" not in space.attempt("GET", path).text
    space.call("DELETE", f"memories/{id}", erase=True)
    account = space.call("GET", path)
    assert (account["block"], account["decision"]["prompt"], account["candidates"][0]["text"]) == (None, None, None)
    assert files_holding(instance.data, "quandongs") == []
