from datetime import UTC, datetime

from orbitwell_common.messages.finding import Excerpt, Related, Relatives
from orbitwell_gate.admission import Audience
from orbitwell_gate.slots import Pick, fill

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)
ANYONE = Audience()


def excerpt(id, tags=()):
    return Excerpt(id=id, ref=None, layer="memory", text=id, at=NOW, tags=tags)


def related(id, tags=(), **fields):
    return Related(excerpt=excerpt(id, tags), **{"closeness": 0.9, "beside": "card", "path": ("context_of",)} | fields)


def picks(audience=ANYONE, dormant=(), confidence=0.9, **relatives):
    return fill([Pick("direct", excerpt("card"), confidence)], Relatives(**relatives), dormant, audience)


def company(**options):
    """What stands beside the one direct card."""
    return [(pick.slot, pick.excerpt.id) for pick in picks(**options)[1:]]


def one_for_each_slot(tags=()):
    return {
        "contradictions": [related("a", tags)],
        "lensed": [related("b", tags, beside=None, gap=0.2)],
        "associations": [related("c", tags)],
        "persona": [related("d", tags, beside=None)],
        "dormant": [excerpt("e", tags)],
    }


def test_a_contradiction_gets_room_first_and_a_dormant_memory_last():
    order = ["contradiction", "lensing", "association", "persona", "dormant"]
    assert company(**one_for_each_slot()) == list(zip(order, "abcde", strict=True))


def test_an_excluded_tag_keeps_a_memory_out_of_every_slot_and_from_being_quoted_as_an_origin():
    relatives = one_for_each_slot(("health",)) | {"origins": [related("origin", ("health",), path=("derived_from",))]}
    assert picks(**relatives)[0].origin.excerpt.id == "origin"
    assert picks(Audience(frozenset({"health"})), **relatives) == [Pick("direct", excerpt("card"), 0.9)]


def test_of_what_the_model_has_lately_seen_only_a_contradiction_comes_again():
    seen = dict.fromkeys("abcde", 1)
    for audience in (Audience(visible=seen), Audience(cooling=seen), Audience(shown=seen)):
        assert company(audience=audience, **one_for_each_slot()) == [("contradiction", "a")]


def test_no_memory_is_shown_twice_or_beside_a_candidate_that_was_refused():
    contradictions = [related("both"), related("orphan", beside="refused")]
    associations = [related("both"), related("card")]
    assert company(contradictions=contradictions, associations=associations) == [("contradiction", "both")]


def test_the_two_strongest_associations_are_shown_and_none_of_a_doubtful_card():
    associations = [related(id, strength=strength) for id, strength in (("third", 0.5), ("first", 1), ("second", 0.7))]
    assert company(associations=associations) == [("association", "first"), ("association", "second")]
    assert company(associations=associations, confidence=0.13) == []


def test_an_association_far_from_the_prompt_needs_one_firm_relation():
    far = [
        related("two steps", closeness=0.0, path=("context_of", "context_of")),
        related("doubtful", closeness=0.0, confidence=0.4),
        related("firm", closeness=0.0),
    ]
    assert company(associations=far) == [("association", "firm")]


def test_a_lensed_memory_is_one_that_the_field_has_brought_near_and_its_note_says_how_far():
    lensed = [
        related("near by itself", beside=None, gap=0.01),
        related("still far", beside=None, gap=0.2, closeness=0.4),
        related("moved", beside=None, gap=0.2, ties={"card": 2.0, "refused": 9.0}),
    ]
    notes = {pick.excerpt.id: pick.note for pick in picks(lensed=lensed)[1:]}
    assert notes == {"moved": "gap +0.20, resonance 0.50"}


def test_one_value_near_the_prompt_is_shown_besides_any_that_is_a_card_already():
    values = [related(id, beside=None) for id in ("card", "thrift", "candour")]
    assert company(persona=values) == [("persona", "thrift")]
    assert company(persona=[related("thrift", beside=None, closeness=0.1)]) == []
