import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.instance import Instance
from tests.integration.test_ambient import fill, refs
from tests.support import child_processes, eventually, files_holding

OBLIQUE = "what do I need to tell the waiter?"


@pytest.fixture
def ids(space):
    return fill(space)


def memory(space, id, **fields):
    return space.call("GET", f"memories/{id}", **fields)


def parts(space, query, id):
    return next(hit["explanation"] for hit in space.recall(query, k=100, explain=True) if hit["id"] == id)


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


def seen(space, name, **fields):
    return [{item["id"] for item in row["items"]} for row in space.call("GET", f"views/{name}", **fields)["rows"]]


@pytest.mark.slow
def test_a_thousand_passive_recalls_leave_the_field_alone(space, ids):
    space.call("POST", "feedback", query=OBLIQUE, used=[ids["allergy"]])
    before = space.state()
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda n: space.recall(OBLIQUE if n % 2 else "the rye starter", k=1), range(1000)))
    assert space.state() == before


def test_an_active_recall_teaches_a_little_and_confirmed_use_much_more(space, ids):
    before = space.state()
    space.recall("when is the rye starter fed?", passive=False)
    assert space.state() != before
    space.call("POST", "feedback", query="what am I allergic to?", used=[ids["allergy"]])
    gains = {ref: memory(space, id)["mass"] - 1 for ref, id in ids.items()}
    assert gains["allergy"] > 10 * gains["starter"] > 0 == gains["car"]


def test_feedback_makes_a_missed_memory_the_answer_until_it_is_reset(space, ids):
    assert space.found(OBLIQUE)[0] != ids["car"]
    recall_id = space.ambient(OBLIQUE)["recall_id"]
    for _ in range(2):
        space.call("POST", "feedback", recall_id=recall_id, used=[ids["car"]])
    assert memory(space, ids["car"])["uses"] == 1
    assert space.found(OBLIQUE)[0] == space.found("what should I tell our waiter")[0] == ids["car"]
    assert parts(space, OBLIQUE, ids["car"])["pull"] > 0
    reminded = space.ambient(OBLIQUE)
    assert refs(reminded) == ["car"]
    assert "waiter" not in reminded["block"] + str(memory(space, ids["car"]))
    assert space.found("who is my dentist?")[0] == ids["dentist"]
    space.call("DELETE", f"learning/{ids['car']}")
    assert memory(space, ids["car"])["mass"] == 1
    assert parts(space, OBLIQUE, ids["car"]).keys().isdisjoint({"pull", "cue", "mass"})


def test_wrong_pushes_a_memory_away_for_that_kind_of_query_only(space, ids):
    query = "Where does my sister live?"
    space.call("POST", "feedback", query=query, wrong=[ids["sister"]])
    assert space.found(query)[0] != ids["sister"]
    assert not space.ambient(query)["cards"]
    assert space.found("Porto")[0] == ids["sister"]
    space.call("POST", "feedback", query=query, used=[ids["sister"]])
    assert refs(space.ambient(query)) == ["sister"]


@pytest.mark.parametrize(
    ("question", "note", "subjects"),
    [
        ("what port does the {} database run on?", "The {} database runs on port 543{}.", ("production", "staging")),
        ("{}の誕生日はいつ？", "{}の誕生日は5月1{}日", ("母", "父")),
    ],
)
def test_a_verdict_on_one_question_leaves_its_sibling_alone(space, question, note, subjects):
    ids = [space.remember(note.format(subject, number)) for number, subject in enumerate(subjects)]
    space.call("POST", "feedback", query=question.format(subjects[0]), used=ids[:1], wrong=ids[1:])
    assert [space.found(question.format(subject))[0] for subject in subjects] == ids


def test_erasing_a_bystander_leaves_what_feedback_taught(space, ids):
    recalled = space.call("POST", "recall", query=OBLIQUE, k=100)
    space.call("POST", "feedback", recall_id=recalled["recall_id"], used=[ids["car"]])
    space.call("DELETE", f"memories/{ids['cat']}", erase=True)
    assert space.found(OBLIQUE)[0] == ids["car"]


def test_feedback_refits_the_gate_of_its_space_until_the_space_is_reset(space, ids):
    def confidence():
        space.state()
        return space.ambient("Who is my dentist?")["cards"][0]["confidence"]

    before = confidence()
    for query, ref in (("what am I allergic to?", "allergy"), ("what is my bike lock code?", "bike")):
        space.call("POST", "feedback", query=query, wrong=[ids[ref]])
    assert confidence() < before
    space.call("DELETE", "learning")
    assert confidence() == before


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"used": ["x"]}, 422, "`query`"),
        ({"query": "q", "used": ["x"], "wrong": ["x"]}, 422, "both"),
        ({"query": "q", "used": ["nothing"]}, 404, "nothing"),
        ({"recall_id": "abc-f1", "used": ["x"]}, 404, "Send the `query`"),
    ],
)
def test_bad_feedback_names_its_cause_and_teaches_nothing(space, fields, status, cause):
    before, response = space.state(), space.attempt("POST", "feedback", **fields)
    assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True)
    assert space.state() == before


def test_what_was_used_together_is_tied_and_the_wave_runs_along_the_tie(space, ids):
    space.call("POST", "feedback", query="getting around town", used=[ids["bike"], ids["car"]])
    assert seen(space, "connections") == [{ids["bike"], ids["car"]}]
    assert set().union(*seen(space, "hot-topics")) == {ids["bike"], ids["car"]}
    assert parts(space, "bike lock code", ids["car"])["wave"] > 0
    now, later = (space.call("GET", "views/connections", now=in_days(n))["rows"][0]["value"] for n in (0, 30))
    assert later == pytest.approx(now / 2)


def test_the_wave_fattens_a_memory_from_another_origin_and_not_one_of_the_same_batch(space):
    entry, sibling = space.remember_all([{"text": "The boiler code is 8812."}, {"text": "Plums ripen in August."}])
    stranger = space.remember("Herons nest in colonies.")
    for id in (sibling, stranger):
        space.call("POST", f"memories/{entry}/relations", target=id, type="context_of")
    space.recall("what is the boiler code?", passive=False)
    space.state()
    assert memory(space, stranger)["mass"] > memory(space, sibling)["mass"] == 1


def test_a_memory_moved_towards_a_prompt_is_lensed_beside_a_direct_card_only(space, ids):
    for _ in range(12):
        space.call("POST", "feedback", query="Who is my dentist?", used=[ids["car"]], weak=True)
    reminded = space.ambient("Who is my dentist?")
    assert (refs(reminded), refs(reminded, "lensing")) == (["dentist"], ["car"])
    assert "gap +0." in reminded["block"]
    assert not space.ambient("Who is my dentist?", exclude_ids=[ids["dentist"]])["cards"]


def test_a_dormant_near_miss_is_whispered_until_it_has_faded(space, ids):
    space.remember("My dentist says that I grind my teeth.", ref="grind")

    def slots(days):
        return [card["slot"] for card in space.ambient("Who is my dentist?", max_cards=1, now=in_days(days))["cards"]]

    assert (slots(0), slots(10), slots(100)) == (["direct"], ["direct", "dormant"], ["direct"])


def test_a_faded_memory_answers_direct_evidence_and_no_association(space, ids):
    pen = space.remember("The pen is in the blue rucksack.", ref="pen")
    space.call("POST", f"memories/{ids['allergy']}/relations", target=pen, type="context_of")
    kept = {space.remember("Kept one.", anchor=True), space.remember("Kept two.", pinned=True)}
    later = in_days(730)
    faded = {each["id"] for each in space.call("GET", "memories", state="faded", now=later)["items"]}
    assert faded == {*ids.values(), pen}
    assert not any(memory(space, id, now=later)["faded"] for id in kept)
    assert [card["ref"] for card in space.ambient("what am I allergic to?", now=later)["cards"]] == ["allergy"]


def test_restoring_a_faded_memory_makes_it_live_and_use_slows_fading(space, ids):
    space.call("PATCH", f"memories/{ids['car']}", resolved=True, digested=True)
    before = memory(space, ids["car"])
    assert before["faded"]
    space.call("POST", f"memories/{ids['car']}/restore")
    assert not memory(space, ids["car"], now=in_days(20))["faded"]
    for query in ("one", "two", "three"):
        space.call("POST", "feedback", query=query, used=[ids["bike"]])
    assert [memory(space, ids[ref], now=in_days(63))["faded"] for ref in ("bike", "dog")] == [False, True]


def test_a_merge_loses_no_way_of_finding_and_can_be_undone(space, ids):
    twin = space.remember("I am allergic to peanuts (groundnuts).")
    assert seen(space, "duplicates") == [{twin, ids["allergy"]}]
    space.call("POST", "feedback", query="food", used=[ids["allergy"]])
    before = space.recall("groundnuts")
    for _ in range(2):
        assert space.call("POST", "memories/merge", ids=[twin, ids["allergy"]]) == {
            "id": ids["allergy"],
            "absorbed": [twin],
        }
    found = space.found("groundnuts", k=100)
    assert (found[0], twin in found, seen(space, "duplicates")) == (ids["allergy"], False, [])
    assert space.attempt("POST", "memories/merge", ids=[twin, ids["allergy"]], keep=twin).status_code == 409
    space.call("DELETE", f"memories/{ids['allergy']}")
    assert {twin, ids["allergy"]}.isdisjoint(space.found("groundnuts", k=100))
    space.call("POST", f"memories/{ids['allergy']}/restore")
    space.call("POST", f"memories/{twin}/unmerge")
    assert space.recall("groundnuts") == before


def test_what_is_remembered_again_is_found_again_though_expired_or_merged_into_something_forgotten(space, ids):
    rent = space.remember("Pay the rent", expires_at="2020-01-01")
    assert space.remember("Pay the rent", ttl_seconds=3600) == space.found("rent")[0] == rent
    space.call("POST", "memories/merge", ids=[rent, ids["car"]], keep=ids["car"])
    space.call("DELETE", f"memories/{ids['car']}")
    assert space.remember("Pay the rent") == space.found("rent")[0] == rent


def test_erasing_takes_what_was_merged_in_and_the_cues_with_it(instance, space, ids):
    words = [f"zq{part}{space.name}" for part in ("twin", "cue")]
    twin = space.remember(f"Peanuts are bad for me, says {words[0]}.")
    space.call("POST", "memories/merge", ids=[twin, ids["allergy"]], keep=ids["allergy"])
    space.call("POST", "feedback", query=f"dinner at {words[1]}", used=[ids["allergy"], ids["coffee"]])
    space.call("DELETE", f"memories/{space.remember('Scrap.')}", erase=True)
    assert all(files_holding(instance.data, word) for word in words)
    space.call("DELETE", f"memories/{ids['allergy']}", erase=True)
    assert not any(files_holding(instance.data, word) for word in words)
    assert "cue" not in parts(space, f"dinner at {words[1]}", ids["coffee"])
    assert space.attempt("GET", f"why/{ids['allergy']}").status_code == 404


def test_exploring_is_repeatable_by_its_seed_and_strays_with_diversity(space, ids):
    def explore(**fields):
        return tuple(hit["id"] for hit in space.call("POST", "explore", **{"k": 3, "passive": True} | fields)["hits"])

    query = "my bike lock"
    assert explore(query=query, diversity=0) == tuple(space.found(query, k=3))
    assert explore(query=query, diversity=1, seed=1) == explore(query=query, diversity=1, seed=1)
    assert len({id for seed in range(8) for id in explore(query=query, diversity=1, seed=seed)}) > 6
    assert explore(mode="dormant") == ()
    space.call("POST", "feedback", query=query, used=[ids["bike"]])
    asleep = set(ids.values()) - {ids["bike"]}
    assert (
        set(explore(mode="dormant", k=100, now=in_days(8)))
        == set().union(*seen(space, "dormant", now=in_days(8)))
        == asleep
    )


def test_recall_as_of_sees_only_what_was_known_then(space, ids):
    then = datetime.now(UTC).isoformat()
    before = space.recall("my car", k=100, now=then)
    space.call("PATCH", f"memories/{ids['car']}", text="I drive a red Fiat.")
    space.remember("My car is in the garage.")
    space.call("POST", "feedback", query="my car", used=[ids["dog"]])
    space.call("DELETE", f"memories/{ids['cat']}")
    state, past = space.state(), space.recall("my car", k=100, as_of=then, passive=False)
    assert past[0]["text"] == "I drive a green 2014 Skoda."
    assert [hit["id"] for hit in past] == [hit["id"] for hit in before if hit["ref"] != "cat"]
    assert (space.state(), space.recall("my car", as_of="2020-01-01")) == (state, [])


def test_why_tells_what_moved_a_memory(instance, space, ids):
    space.recall("my Skoda", passive=False)
    space.call("PATCH", f"memories/{ids['car']}", importance=8)
    instance.run("feedback", "wheels", "--used", ids["car"], "--space", space.name)
    history = space.call("GET", f"why/{ids['car']}")["items"]
    told = [(each["what"], each["query"]) for each in history]
    assert told == [("remembered", None), ("recalled", "my Skoda"), ("edited", None), ("used", "wheels")]
    assert history[3]["pull"] > history[1]["pull"] > 0
    assert "“wheels”" in instance.run("why", ids["car"], "--space", space.name).stdout.decode()


@pytest.mark.slow
def test_recall_answers_without_the_updater_and_killing_it_applies_no_step_twice(tmp_path):
    with Instance(tmp_path / "data", "up") as instance:
        ids = fill(space := instance.space("s"))

        def logged(type):
            return [each for each in space.call("GET", "events", limit=500)["items"] if each["type"] == type]

        os.kill(instance.process.pid, signal.SIGSTOP)
        try:
            os.kill(child_processes(instance)["gravity-updater"], signal.SIGKILL)
            assert all(space.found("my bike lock code", passive=False)[0] == ids["bike"] for _ in range(150))
            assert space.attempt("POST", "feedback", query="q", used=[ids["bike"]]).status_code == 503
        finally:
            os.kill(instance.process.pid, signal.SIGCONT)
        eventually(lambda: logged("FieldMoved"))
        os.kill(child_processes(instance)["gravity-updater"], signal.SIGKILL)
        eventually(lambda: space.attempt("GET", "state").is_success)

        moves = logged("FieldMoved")
        assert Counter(each["cause"] for each in moves) == Counter(
            each["about"][0] for each in logged("RecallPerformed")
        )
        assert [each["data"]["step"] for each in moves] == list(range(1, 151))
        assert memory(space, ids["bike"])["mass"] == pytest.approx(50 - 49 * (1 - 0.05 / 50) ** 150, abs=0.05)


def test_the_history_of_a_forgotten_memory_leaves_out_its_words(space):
    id = space.remember("The zqxkey is under the mat.")
    space.call("DELETE", f"memories/{id}")
    assert "zqxkey" not in str(space.call("GET", f"why/{id}"))
    space.call("POST", f"memories/{id}/restore")
    assert "zqxkey" in str(space.call("GET", f"why/{id}"))
