"""How many proposals a day gets, and deciding several at once."""

from tests.continuity.test_fortnight import ALLERGY, HALDEN, SISTER

FACTS = [
    *(HALDEN, SISTER, "My name is Mika.", "I live in Lisbon.", "I have a cat called Komugi.", "I hate cilantro."),
    *("My brother Theo is a pilot.", "I drive a red Fiat.", "I play the cello.", "My daughter Ada is seven."),
    *("I am studying Korean.", "My favourite film is Stalker.", "Always answer in metric units.", "I love hiking."),
]
ALLERGIES = [f"By the way, I have a severe allergy to {each}." for each in ("peanuts", "penicillin")]


def say(life, *texts):
    life.space.record("c", [{"role": "user", "text": text, "at": "2026-03-02T11:00"} for text in texts])


def reflect(life):
    return life.space.call("POST", "jobs/reflect", date="2026-03-02")


def test_a_full_day_keeps_its_allergies_says_what_is_left_and_gives_it_when_asked(life):
    say(life, *FACTS, *ALLERGIES)
    life.at("2026-03-03T00:01Z")
    found = life.space.call("GET", "proposals")
    [left] = found["left_out"]
    assert ({*ALLERGIES} <= {*life.texts("proposals")}, found["total"], left["day"]) == (True, 12, "2026-03-02")
    assert "again for more" in next(job["outcome"] for job in life.items("jobs") if job["name"] == "reflect")
    assert reflect(life)["outcome"] == f"{left['count']} proposed, by extraction"
    found = life.space.call("GET", "proposals")
    assert (found["total"], found["left_out"]) == (12 + left["count"], [])


def test_an_allergy_that_the_model_passes_over_is_proposed_as_it_was_said(modelled):
    say(modelled, SISTER, ALLERGY, ALLERGIES[1])
    reflect(modelled)
    methods = {each["text"]: each["method"] for each in modelled.items("proposals")}
    assert (methods, len(modelled.items("proposals"))) == (
        {SISTER: "model", ALLERGY: "model", ALLERGIES[1]: "extraction"},
        3,
    )


def test_a_diarys_allergy_is_not_crowded_out_either(either):
    allergies = ["I am allergic to shellfish.", "私は卵アレルギーです。", "我对花生过敏。"]
    say(either, *FACTS)
    either.space.call("POST", "journal/diaries", date="2026-03-02", text="\n".join(["A slow day.", *allergies]))
    reflect(either)
    proposed = " ".join(either.texts("proposals"))
    assert [each for each in allergies if each not in proposed] == []


def test_reflecting_on_today_says_what_came_of_it_and_the_night_still_reads_the_rest(life):
    say(life, ALLERGY)
    done = reflect(life)
    assert (done["stage"], done["outcome"]) == ("done", "1 proposed, by extraction")
    life.chat(SISTER)
    life.at("2026-03-03T00:01Z")
    assert life.texts("proposals") == [ALLERGY, SISTER]


def test_several_are_decided_at_once_but_not_one_that_was_decided_meanwhile(life):
    say(life, ALLERGY, HALDEN, SISTER)
    reflect(life)
    ids = {each["text"]: each["id"] for each in life.items("proposals")}

    def decide(decision, *texts):
        reply = life.space.call(
            "POST", "proposals/decide", decision=decision, ids=[ids.get(each, each) for each in texts]
        )
        return {each["text"] for each in reply["items"]}, reply["decided"], reply["skipped"]

    assert decide("reject", SISTER, "unknown") == ({SISTER}, 1, 1)
    assert decide("confirm", *ids) == ({ALLERGY, HALDEN}, 2, 1)
    assert decide("reject", *ids) == (set(), 0, 3)
    assert decide("reopen", *ids) == ({SISTER}, 1, 2)
    assert ({*life.texts("memories")}, life.texts("proposals")) == ({ALLERGY, HALDEN}, [SISTER])
