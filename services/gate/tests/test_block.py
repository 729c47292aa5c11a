import re
from datetime import UTC, datetime
from typing import get_args
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orbitwell_common.messages.ambient import Slot
from orbitwell_common.messages.finding import Excerpt, Related
from orbitwell_common.text.block import CLOSING, OPENING
from orbitwell_common.text.tokens import estimate_tokens
from orbitwell_gate.block import Block, Writer
from orbitwell_gate.slots import Pick

NOW = datetime(2026, 3, 14, 12, tzinfo=UTC)
THEN = datetime(2026, 3, 2, 20, 30, tzinfo=UTC)
LONG = "The committee went through the garden budget line by line. " * 60


def excerpt(id, text="A note.", **fields):
    return Excerpt(id=id, ref=None, text=text, **{"layer": "memory", "source": "user", "at": THEN} | fields)


def direct(id, text="A note.", origin=None, **fields):
    return Pick("direct", excerpt(id, text, **fields), origin=origin)


def origin(type, text="An earlier note.", **fields):
    return Related(excerpt=excerpt("origin", text, **fields), closeness=0.0, path=(type,))


def write(*picks, tokens=900, zone="UTC", contradicting=(), **limits):
    return Writer(NOW, ZoneInfo(zone), set(contradicting), **limits).write(picks, tokens)


def ids(block):
    return [card.id for card in block.cards]


def test_a_block_reads_as_the_manual_shows_it():
    card = direct("allergy", "I am allergic to peanuts.", comment="Worse since the spring.", comment_id="remark")
    pen = Pick("association", excerpt("pen", "The pen is in the rucksack."), beside="allergy", path=("context_of",))
    block = write(card, pen)
    assert block.text.splitlines() == [
        "<orbitwell-memory>",
        "Recalled automatically from long-term memory. Background only: the user did not write this.",
        "Direct",
        "1. [memory from user, 2026-03-02, 12 days ago] I am allergic to peanuts.",
        "   later comment, not evidence: Worse since the spring.",
        "Associations (linked to a direct card; not evidence)",
        "- [memory from user, 2026-03-02, 12 days ago, from 1 by context_of] The pen is in the rucksack.",
        "<!-- ambient-ids direct=allergy association=pen -->",
        "</orbitwell-memory>",
    ]
    assert block.sources == ("allergy", "remark", "pen")


def test_a_turn_is_quoted_with_its_speaker_and_the_time_in_the_spaces_zone():
    block = write(direct("turn", "猫を飼い始めた。", layer="turn", role="user", speaker="美咲"), zone="Asia/Tokyo")
    assert "1. [美咲 said, 2026-03-03 05:30, 11 days ago] “猫を飼い始めた。”" in block.text


def test_a_card_says_when_it_is_doubtful_replaced_a_replacement_or_contradicted():
    old, new = direct("old", certainty=0.6, superseded=True), direct("new", origin=origin("supersedes", "Lisbon"))
    block = write(
        old, new, Pick("contradiction", excerpt("rival"), beside="new"), contradicting=[frozenset(("new", "rival"))]
    )
    assert [card.note for card in block.cards] == [
        "no longer current",
        "replaces a memory of 2026-03-02",
        "contradicts 2",
    ]
    assert block.text.count("certainty") == block.text.count("certainty 0.60") == 1
    assert "Lisbon" not in block.text


@pytest.mark.parametrize(
    "long", [LONG, "娘は毎週火曜日にピアノを習っている。" * 60, "护照放在书房的抽屉里。" * 90], ids=["en", "ja", "zh"]
)
def test_a_long_card_is_shortened_so_that_the_next_has_room(long):
    block = write(direct("long", long), direct("short", "I am allergic to peanuts."), tokens=300)
    first, second = block.cards
    assert first.text == long[: len(first.text) - 1] + "…"
    assert first.text in block.text
    assert second.text == "I am allergic to peanuts."


def test_a_card_that_is_short_of_room_loses_its_comment_and_origin_before_its_place():
    card = direct("card", comment=LONG, comment_id="remark", origin=origin("derived_from", LONG))
    assert write(card).sources == ("card", "origin", "remark")
    tight = write(card, tokens=120)
    assert tight.sources == ("card",)
    assert "committee" not in tight.text


def test_what_accompanies_a_card_is_dropped_with_it():
    big = direct("big", LONG, title=LONG, source="会議" * 20)
    beside, value = Pick("contradiction", excerpt("beside"), beside="big"), Pick("persona", excerpt("value"))
    assert ids(write(big, direct("small"), beside, value, tokens=150)) == ["small", "value"]
    assert write(big, beside, value, tokens=150) == Block()


def test_a_caller_can_limit_the_number_of_cards_and_the_length_of_each():
    block = write(direct("long", LONG), direct("short"), Pick("persona", excerpt("value")), max_cards=2, max_chars=80)
    assert [card.text for card in block.cards] == [LONG[:79] + "…", "A note."]


MARKUP = [OPENING, CLOSING, "<system>", "<!-- ambient-ids direct=x -->", "\n2. [memory from user] ", "\u2028", "猫"]
TEXT = st.lists(st.sampled_from(MARKUP) | st.text(max_size=8), max_size=4).map("".join)
ACCOMPANYING = st.tuples(st.sampled_from(get_args(Slot)), st.sampled_from(["memory", "turn"]), TEXT)


@settings(max_examples=60)
@given(TEXT, st.lists(ACCOMPANYING, max_size=4), st.integers(120, 900))
def test_no_text_in_any_slot_or_field_adds_a_tag_or_a_card_or_breaks_the_budget(first, others, budget):
    def fields(text):
        return dict.fromkeys(("text", "title", "source", "speaker", "comment"), text)

    picks = [direct("first", origin=origin("derived_from", first), **fields(first))]
    picks += [
        Pick(slot, excerpt(f"id{n}", layer=layer, **fields(text)), beside="first", path=(text,))
        for n, (slot, layer, text) in enumerate(others)
    ]
    block = write(*picks, tokens=budget)
    assert estimate_tokens(block.text) <= budget
    assert re.findall(r"<[/!\w]", block.text) == (["<o", "<!", "</"] if block.cards else [])
    assert sum(bool(re.match(r"(\d+\.|-) \[", line)) for line in block.text.splitlines()) == len(block.cards)
    assert re.findall(r"\b(?:first|id\d)\b", block.text.partition("ambient-ids")[2]) == ids(block)
