from datetime import UTC, datetime
from itertools import count, pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import NotFound, OrbitwellError
from orbitwell_common.events import Envelope
from orbitwell_common.messages.writes import Remember
from orbitwell_common.runtime.tables import Tables
from orbitwell_ingest import decisions, drafts
from orbitwell_ingest.erasure import tombstones
from orbitwell_ingest.state import IngestState

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SEQ = count(1)


@pytest.fixture
def state():
    return IngestState(Tables(), "model")


def fold(state, events):
    for event in events:
        state.apply(next(SEQ), Envelope(id="", space="s", time=NOW, event=event))


def write(state, text, **fields):
    draft = drafts.draft_memory(Remember(text=text, **fields), NOW, ZoneInfo("UTC"))
    events, [kept] = decisions.remember(state, [draft])
    fold(state, events)
    return kept


def remember(state, text, **fields):
    return write(state, text, **fields).id


def forget(state, id):
    fold(state, decisions.forget(state, id)[0])


def restore(state, id):
    fold(state, decisions.restore(state, id, faded=False)[0])


def erase(state, *ids):
    origins = state.origins.erasing(filter(None, (state.items[id].origin for id in ids)))
    fold(state, [*origins, *decisions.relink_chains(state, set(ids), NOW), *tombstones(state, set(ids))])


def forgotten(state):
    return {item.id for item in state.items if item.forgotten}


def drawn_one_from_another(state, length):
    ids = []
    for n in range(length):
        ids.append(remember(state, f"memory {n}", sources=tuple(ids[-1:])))
    return ids


def test_forgetting_takes_what_was_drawn_from_a_memory_and_restoring_brings_it_back(state):
    _source, middle, *drawn = drawn_one_from_another(state, 4)
    forget(state, middle)
    assert forgotten(state) == {middle, *drawn}
    restore(state, middle)
    assert forgotten(state) == set()


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["afterwards", "beforehand"])
def test_a_memory_that_was_forgotten_by_itself_stays_forgotten_when_its_source_is_restored(state, order):
    source, drawn = ids = drawn_one_from_another(state, 2)
    for place in order:
        forget(state, ids[place])
    restore(state, source)
    assert forgotten(state) == {drawn}


@pytest.mark.parametrize("logged", range(4))
def test_forgetting_that_was_cut_short_is_finished_by_a_retry_and_then_logs_nothing(state, logged):
    ids = drawn_one_from_another(state, 3)
    fold(state, decisions.forget(state, ids[0])[0][:logged])
    forget(state, ids[0])
    assert forgotten(state) == set(ids)
    assert decisions.forget(state, ids[0]) == ([], None)


def test_a_forgotten_memory_comes_back_when_it_is_said_again_but_not_when_it_is_imported_again(state):
    forget(state, id := remember(state, "我对花生过敏。"))
    assert (remember(state, "我对花生过敏。", restore=False), forgotten(state)) == (id, {id})
    assert (remember(state, "我对花生过敏。"), forgotten(state)) == (id, set())


def test_saying_again_what_was_merged_into_a_forgotten_memory_brings_back_only_that(state):
    survivor, absorbed = remember(state, "I have two cats."), remember(state, "猫を飼っている。")
    fold(state, decisions.merge(state, survivor, [absorbed], NOW, restore=True)[0])
    forget(state, survivor)
    remember(state, "猫を飼っている。")
    assert (state.merged_into(absorbed), forgotten(state)) == (None, {survivor})


@pytest.mark.parametrize("place", [{"ref": "row-7"}, {"origin": "notes/health.md"}], ids=["ref", "origin"])
def test_what_was_erased_is_left_out_of_a_later_import_but_can_be_said_anew(state, place):
    erase(state, id := remember(state, "It is gout.", **place))
    assert write(state, "It is gout, reworded.", restore=False, **place).left_out == "erased"
    assert write(state, "Another note.", ref="row-8", restore=False).left_out is None
    assert remember(state, "It is gout.", **place) not in ("", id)


def test_an_erased_memory_can_be_neither_restored_nor_drawn_from(state):
    erase(state, id := remember(state, "It is gout."))
    with pytest.raises(NotFound, match="no memory"):
        restore(state, id)
    with pytest.raises(NotFound, match="has been erased"):
        remember(state, "Avoid beer.", sources=(id,))


def test_a_write_can_be_retried_after_the_memory_that_it_replaced_has_been_erased(state):
    old = remember(state, "I live in Lisbon.")
    new = remember(state, "I live in Porto.", supersedes=old)
    erase(state, old)
    assert remember(state, "I live in Porto.", supersedes=old) == new
    assert not list(state.links)


@given(st.lists(st.booleans(), min_size=2, max_size=7))
def test_whichever_versions_of_a_fact_are_erased_the_rest_still_replace_one_another_in_order(going):
    state, versions = IngestState(Tables(), "model"), []
    for n in range(len(going)):
        versions.append(remember(state, f"version {n}", supersedes=versions[-1] if versions else None))
    erased = [id for id, goes in zip(versions, going, strict=True) if goes]
    erase(state, *erased)
    assert {(link.target, link.source) for link in state.links} == set(
        pairwise(id for id in versions if id not in erased)
    )


@pytest.mark.parametrize("first", [0, 1])
def test_what_was_drawn_from_two_forgotten_memories_comes_back_with_the_last_of_them(state, first):
    sources = [remember(state, "I take warfarin."), remember(state, "I like spinach.")]
    drawn = remember(state, "Spinach works against my warfarin.", sources=tuple(sources))
    for id in sources:
        forget(state, id)
    restore(state, sources.pop(first))
    assert forgotten(state) == {drawn, *sources}
    restore(state, sources[0])
    assert forgotten(state) == set()


def test_remembering_a_forgotten_memory_again_brings_back_what_went_with_it(state):
    source = remember(state, "I take warfarin.")
    remember(state, "No aspirin for me.", sources=(source,))
    forget(state, source)
    assert (remember(state, "I take warfarin."), forgotten(state)) == (source, set())


def test_anchors_that_would_come_back_with_a_memory_count_against_the_limit(state):
    source = remember(state, "I take warfarin.")
    remember(state, "No aspirin for me.", sources=(source,), anchor=True)
    forget(state, source)
    for number in range(limits.ANCHORS):
        remember(state, f"Anchor {number}.", anchor=True)
    with pytest.raises(OrbitwellError, match="anchor"):
        restore(state, source)
