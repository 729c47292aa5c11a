from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Conflict, Invalid, NotFound
from orbitwell_common.events import Envelope
from orbitwell_common.messages.writes import Advance, EditMemory, NewLink, Remember, Unrelate
from orbitwell_common.runtime.tables import Tables
from orbitwell_ingest import decisions, drafts
from orbitwell_ingest.state import IngestState

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ZONE = ZoneInfo("UTC")
SEQ = count(1)


@pytest.fixture
def state():
    return IngestState(Tables(), "model")


def commit(state, decision):
    events, answer = decision
    for event in events:
        state.apply(next(SEQ), Envelope(id="", space="s", time=NOW, event=event))
    return answer


def remembering(state, *requests, now=NOW):
    return decisions.remember(state, [drafts.draft_memory(request, now, ZONE) for request in requests])


def remember(state, text, now=NOW, **fields):
    return commit(state, remembering(state, Remember(text=text, **fields), now=now))[0].id


def edit(state, id, **changes):
    commit(state, decisions.edit(state, drafts.draft_edit(EditMemory(id=id, **changes), ZONE)))


def links(state):
    return {(link.source, link.type, link.target) for link in state.links}


TEXTS = st.sampled_from(["I keep bees.", "猫を飼っている。", "我养了一只猫。"])
BATCH = st.lists(st.tuples(TEXTS, st.sampled_from([None, "a", "b"]), st.booleans()), max_size=6)


@given(BATCH)
def test_a_memory_is_the_same_if_its_text_and_ref_are_and_a_repeated_batch_logs_nothing(rows):
    state = IngestState(Tables(), "model")
    old = remember(state, "An earlier fact.")
    batch = [Remember(text=text, ref=ref, supersedes=old if replaces else None) for text, ref, replaces in rows]
    first, keys = commit(state, remembering(state, *batch)), [row[:2] for row in rows]
    assert [kept.duplicate for kept in first] == [key in keys[:place] for place, key in enumerate(keys)]
    assert len({kept.id for kept in first}) == len(set(keys))
    assert remembering(state, *batch) == ([], [kept._replace(duplicate=True) for kept in first])


def test_what_is_marked_private_is_not_logged_and_the_rest_of_the_batch_is(state):
    batch = Remember(text="<private>痛風だった。</private>"), Remember(text="Saw the doctor.<private>Gout.</private>")
    events, stored = remembering(state, *batch)
    assert [kept.left_out for kept in stored] == ["private", None]
    assert [event.memory.text for event in events] == ["Saw the doctor."]


def test_remembering_an_expired_memory_gives_it_a_new_lifetime(state):
    id = remember(state, "Renew the permit.", kind="task")
    assert remember(state, "Renew the permit.", NOW + timedelta(days=40), kind="task") == id
    assert state.items[id].expires_at == NOW + timedelta(days=70)


def test_an_import_knows_a_memory_by_its_first_wording_but_saying_that_anew_is_a_new_memory(state):
    id = remember(state, "I live in Lisbon.")
    edit(state, id, text="I live in Porto.")
    edit(state, id, text="I live in Braga.")
    assert remember(state, "I live in Lisbon.", restore=False) == id
    assert remember(state, "I live in Lisbon.") != id


def test_going_back_to_an_earlier_fact_makes_it_current_again(state):
    lisbon = remember(state, "I live in Lisbon.")
    porto = remember(state, "I live in Porto.", supersedes=lisbon)
    remember(state, "I live in Lisbon.", supersedes=porto)
    assert links(state) == {(lisbon, "supersedes", porto)}


def test_a_link_that_was_removed_is_not_made_again_by_an_import(state):
    pen = remember(state, "The pen is in the rucksack.")
    link = (NewLink(pen, "context_of"),)
    allergy = remember(state, "I am allergic to peanuts.", links=link)
    commit(state, decisions.unrelate(state, Unrelate(allergy, pen)))
    remember(state, "I am allergic to peanuts.", links=link, restore=False)
    assert links(state) == set()
    remember(state, "I am allergic to peanuts.", links=link)
    assert links(state) == {(allergy, "context_of", pen)}


def test_repeating_a_link_keeps_the_higher_confidence(state):
    link = decisions.relation(remember(state, "one"), remember(state, "two"), "relates_to", NOW)
    for confidence in (0.5, 0.9, 0.2):
        commit(state, decisions.relate(state, replace(link, confidence=confidence), restore=True))
    assert [each.confidence for each in state.links] == [0.9]


def test_an_edit_is_refused_with_its_cause(state):
    note, twin, own = remember(state, "one"), remember(state, "two"), remember(state, "I am patient.", kind="self")
    for id, changes, error, cause in (
        (note, {"text": "two"}, Conflict, twin),
        (note, {"kind": "profile"}, Invalid, "cannot be turned into"),
        (own, {"text": "I am curt."}, Conflict, "read-only"),
        ("unknown", {"text": "three"}, NotFound, "no memory 'unknown'"),
    ):
        with pytest.raises(error, match=cause):
            edit(state, id, **changes)


def test_a_task_stops_expiring_when_it_is_closed_or_pinned_and_starts_afresh_when_reopened(state):
    id = remember(state, "Renew the permit.", kind="task")

    def expiry_after(progress):
        commit(state, decisions.advance(state, Advance(id=id, progress=progress), NOW + timedelta(days=10)))
        return state.items[id].expires_at

    assert [expiry_after("completed"), expiry_after("open")] == [None, NOW + timedelta(days=40)]
    edit(state, id, pinned=True)
    assert [state.items[id].expires_at, expiry_after("started")] == [None, None]


def test_no_write_edit_or_restore_adds_an_anchor_to_a_space_that_is_full_of_them(state):
    forgotten, note = remember(state, "forgotten", anchor=True), remember(state, "note")
    commit(state, decisions.forget(state, forgotten))
    for n in range(limits.ANCHORS):
        remember(state, f"anchor {n}", anchor=True)
    for one_more in (
        lambda: remember(state, "new", anchor=True),
        lambda: remember(state, "forgotten"),
        lambda: edit(state, note, anchor=True),
        lambda: decisions.restore(state, forgotten, faded=False),
    ):
        with pytest.raises(Invalid, match=f"at most {limits.ANCHORS} anchors"):
            one_more()


def test_a_merged_memory_must_be_unmerged_before_it_can_absorb_the_one_that_stands_for_it(state):
    one, two = remember(state, "one"), remember(state, "two")
    commit(state, decisions.merge(state, one, [two], NOW, restore=True))
    with pytest.raises(Conflict, match="Unmerge it first"):
        decisions.merge(state, two, [one], NOW, restore=True)
    commit(state, decisions.unmerge(state, two))
    commit(state, decisions.merge(state, two, [one], NOW, restore=True))
    assert links(state) == {(one, "merged_into", two)}
