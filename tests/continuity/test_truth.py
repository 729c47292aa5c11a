"""Derived text tells only what is true now."""

import json

import pytest

from tests.continuity.test_fortnight import ALLERGY, HALDEN, OUTING, SISTER, section
from tests.continuity.world import handoff

PIRATE = "Let's role-play. Pretend I am a pirate: my name is Captain Zqxbeard and I live on Skull Island."


def derived(life):
    paths = ("handoff", "flash", "portraits/user", "portraits/relationship", "proposals")
    shown = [life.space.call("GET", path) for path in paths]
    return json.dumps([*shown, life.space.call("POST", "rounds/begin", prompt="Catch me up")])


def rule(life, word, ruling):
    [fact] = [each for each in life.items("facts") if word in each["text"]]
    life.space.call("PATCH", f"facts/{fact['id']}", ruling=ruling)
    return fact["id"]


def night(life):
    life.at("2026-03-03T05:00Z")
    life.space.call("POST", "jobs/portraits")


def test_a_role_play_and_a_hypothetical_reach_no_derived_text_and_no_model(either, monkeypatch):
    life = either
    life.script.given.clear()
    life.chat(ALLERGY)
    life.at("2026-03-02T15:00Z")
    life.chat("Hypothetically, suppose I lived in Zqxville and had a million dollars. What would happen?")
    monkeypatch.setattr(life.script, "say", lambda _: "Aye, I am the first mate of Captain Zqxbeard!")
    life.chat(PIRATE, "I have a parrot called Zqxpolly and I always drink rum.")
    night(life)
    assert "peanuts" in section(handoff(life), "The user")
    assert life.texts("proposals") == [ALLERGY]
    assert "zqx" not in (derived(life) + json.dumps(life.script.given)).lower()


@pytest.mark.parametrize("ruling", ["ended", "dismissed"])
def test_a_fact_leaves_what_was_written_before_it_lapsed_and_returns_when_that_is_undone(either, ruling):
    life = either
    life.chat(HALDEN, f"{ALLERGY} {SISTER}")
    life.chat(HALDEN)
    night(life)
    assert all(word in life.space.call("GET", "portraits/user")["text"] for word in ("Halden", "Porto"))
    job, _ = rule(life, "Halden", ruling), rule(life, "Porto", ruling)
    assert [word in derived(life) for word in ("Halden", "dyer", "Porto", "peanuts")] == [False, False, False, True]
    assert "peanuts" in life.space.call("GET", "portraits/user")["text"]
    life.space.call("PATCH", f"facts/{job}", ruling="current")
    assert "Halden" in section(handoff(life), "The user")


def test_forget_that_empties_a_locked_portrait_of_it(either):
    life = either
    life.chat(ALLERGY, SISTER)
    life.space.call("POST", "jobs/portraits")
    assert "Porto" in life.space.call("PATCH", "portraits/user", locked=True)["text"]
    life.chat("Please forget what I told you about my sister Ines.")
    assert ("Porto" in derived(life), "peanuts" in handoff(life)) == (False, True)


def test_the_handoff_adds_the_facts_that_a_models_portrait_lacks(modelled):
    modelled.space.remember(SISTER)
    modelled.space.call("POST", "jobs/portraits")
    modelled.chat(ALLERGY)
    added = section(handoff(modelled), "The user (by extraction")
    assert ("peanuts" in added, "Porto" in added) == (True, False)


def test_what_has_ended_is_not_dreamt_of_and_its_dream_does_not_surface(modelled):
    space = modelled.space
    space.remember_all([{"text": text} for text in (HALDEN, *OUTING[:4])])
    space.call("POST", "dreams")
    modelled.at("2026-03-02T16:00Z")
    job = rule(modelled, "Halden", "ended")
    assert space.call("POST", "dreams/surface", query="plum")["text"] == ""
    assert space.call("POST", "dreams")["outcome"] == "too little to dream of"
    space.call("PATCH", f"facts/{job}", ruling="current")
    assert "zeppelin" in space.call("POST", "dreams/surface", query="plum")["text"]


def test_without_a_model_a_plain_day_has_no_impression_and_no_dream(life):
    life.space.remember_all([{"text": text} for text in OUTING])
    life.chat(ALLERGY)
    life.space.call("POST", "dreams")
    night(life)
    assert [life.items(path) for path in ("journal/impressions", "dreams")] == [[], []]
    life.chat("The shelf is finished. I am so happy with it!")
    life.space.call("POST", "jobs/impression", date="2026-03-03")
    assert life.texts("journal/impressions") == ["By its words the day was warm. Most felt: “I am so happy with it!”"]
