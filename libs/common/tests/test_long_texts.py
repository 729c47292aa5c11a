"""Hostile texts. At these sizes, work that grew with the square of the length would take from minutes to days."""

import sys
import tracemalloc
import unicodedata
from datetime import date
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.gist.cues import cues_in
from orbitwell_common.gist.keywords import keywords
from orbitwell_common.gist.lasting import worths
from orbitwell_common.text import block, tokens
from orbitwell_common.text.caching import cached
from orbitwell_common.text.dates import find_periods
from orbitwell_common.text.normalising import normalise
from orbitwell_common.text.phrases import blank
from orbitwell_common.text.terms import fold, stem, term_id, terms
from orbitwell_common.text.yaml_settings import compose

BLOCK = f"{block.OPENING}\n{block.MARKER}\n- a card\n{block.CLOSING}"


def longest_run_of_marks(text):
    return max(len(list(run)) for is_mark, run in groupby(map(unicodedata.combining, text), bool) if is_mark)


@pytest.mark.parametrize("marks", ["\u0316\u0301", "\uff9e\u0334", "\u0f73"], ids=ascii)
def test_folding_never_has_a_long_run_of_marks_to_sort(marks):
    assert longest_run_of_marks(fold("a" + marks * 1000)) <= 60


def test_every_character_that_decomposes_into_marks_is_counted_as_one():
    marks = [
        each for each in map(chr, range(0x110000)) if unicodedata.combining(unicodedata.normalize("NFKD", each)[0])
    ]
    assert len(marks) > 900
    assert all(longest_run_of_marks(normalise("NFKD", mark * 100)) <= 60 for mark in marks)


def test_a_letter_under_a_million_marks_is_still_that_letter():
    word = "caf" + "e" + "\u0316\u0301" * 500_000
    assert terms(f"{word} tables") == ["cafe", "tabl"]
    assert stem(word) == "cafe"


@given(st.text(st.characters(categories=["L", "M"]) | st.sampled_from("\u0316\u0301\uff9eｶe"), max_size=30), st.data())
def test_ordinary_text_is_normalised_as_the_standard_says(word, data):
    text, form = f"{word} {word}", data.draw(st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
    assert normalise(form, text) == unicodedata.normalize(form, text)


def test_a_text_of_nothing_but_dates_is_read():
    assert len(find_periods("昨日" * 60_000, date(2026, 3, 4))) == 60_000


def test_a_day_before_the_calendar_begins_is_no_date():
    assert find_periods("yesterday", date.min) == []


def test_blanking_copies_the_text_once():
    assert blank("🐈" * 4_000_000, [(start, start + 39) for start in range(0, 4_000_000, 40)]).count("🐈") == 100_000


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)).map(sorted).map(tuple)))
def test_spans_are_blanked_in_any_order_even_if_they_overlap(spans):
    text = "abcdefghijklmnopqrst"
    expected = [" " if any(start <= place < end for start, end in spans) else text[place] for place in range(20)]
    assert blank(text, spans) == "".join(expected)


def test_a_setting_may_hold_a_long_run_of_tabs():
    assert len(compose('name: "a' + "\t" * 250_000 + 'b"', "config.yaml").value[0][1].value) == 250_002


def test_a_block_that_is_never_closed_costs_no_more_memory_than_its_text():
    text = f"{block.OPENING}{block.MARKER}" + "a<" * 500_000
    tracemalloc.start()
    try:
        assert block.without_blocks(text) == text
        assert tracemalloc.get_traced_memory()[1] < 3 * len(text)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"a {BLOCK} \n b {BLOCK}{block.framed('handoff', ['- x'])}", "a b "),
        (f"{block.OPENING}{block.MARKER} mine {BLOCK}", f"{block.OPENING}{block.MARKER} mine "),
        (BLOCK.replace("a card", "</orbitwell-handoff>") + block.CLOSING, block.CLOSING),
        (f"{block.OPENING} mine {block.CLOSING}",) * 2,
    ],
)
def test_only_whole_blocks_are_taken_out(text, left):
    assert block.without_blocks(text) == left


def test_a_huge_text_is_measured_and_shortened_without_being_read_whole(monkeypatch):
    read, dense = [], tokens._DENSE

    class Counting:
        def subn(self, by, text):
            read.append(len(text))
            return dense.subn(by, text)

    text, one = "rye 猫 " * 1_000_000, tokens.estimate_tokens("rye 猫 " * 1000)
    monkeypatch.setattr(tokens, "_DENSE", Counting())
    assert tokens.estimate_tokens(text) == pytest.approx(1000 * one, rel=0.01)
    assert sum(read) < len(text) / 10
    read.clear()
    assert tokens.shorten(text, 50) == tokens.shorten(text[:200], 50)
    assert sum(read) < 10_000


@pytest.mark.parametrize("function", [stem, term_id, keywords, worths, cues_in])
def test_no_cache_holds_on_to_many_long_texts(function):
    texts = [f"{number}" + "x" * 250_000 for number in range(40)]
    before = list(map(sys.getrefcount, texts))
    for place in range(len(texts)):
        function(texts[place])
    assert sum(now > then for now, then in zip(map(sys.getrefcount, texts), before, strict=True)) <= 16


def test_a_cache_works_once_for_a_text_until_it_is_full():
    worked = []
    upper = cached(texts=2, characters=6)(lambda text: worked.append(text) or text.upper())
    asked = ["a", "b", "a", "c", "a", "toolong", "toolong", "a"]
    assert list(map(upper, asked)) == list(map(str.upper, asked))
    assert worked == ["a", "b", "c", "a", "toolong", "toolong"]
