import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.text.decoding import decode_text
from orbitwell_common.text.moments import MOMENT_BYTES, reduce_query, split_moments
from orbitwell_common.text.terms import terms

prose = st.lists(
    st.sampled_from(["word ", "猫", "。", ". ", "\n\n", "\n## ", "x" * 300, "🐈", " ", ","]) | st.text(), max_size=300
).map("".join)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("下周三要去杭州出差", "杭州"),
        ("猫の名前はこむぎ", "猫"),
        ("猫の名前はこむぎ", "こむぎ"),
        ("ｺｰﾋｰが好き", "コーヒー"),
        ("She was running marathons", "run marathon"),
        ("Mika’s children went to the CAFÉ", "mika child go cafe"),
        ("Ｐｙｔｈｏｎ３を使う", "python3"),
        ("고양이를 좋아해요", "고양이"),
        ("see [[rye starter]]", "rye starter"),
    ],
)
def test_a_text_holds_the_terms_of_the_ways_it_is_asked_for(text, query):
    assert terms(query)
    assert set(terms(query)) <= set(terms(text))


def test_common_words_are_no_terms():
    assert terms("What is it that I'd have? 的 です") == []


@given(st.text())
def test_any_text_gives_terms_without_spaces(text):
    assert all(term and term == term.strip() for term in terms(text))


@given(prose)
def test_moments_are_short_and_hold_every_character_once(text):
    moments = [text[start:end] for start, end in split_moments(text)]
    assert "".join("".join(moments).split()) == "".join(text.split())
    assert all(moment.strip() and len(moment.encode()) <= MOMENT_BYTES + 32 for moment in moments)


def test_moments_end_where_sentences_do():
    text = "The rye starter is fed on Sundays. " * 40 + "猫の名前はこむぎです。" * 60
    assert {text[end - 1] for _, end in split_moments(text)} == {".", "。"}


def test_a_long_query_keeps_its_start_and_its_end():
    reduced = reduce_query("first " + "猫" * 50_000 + " last")
    assert reduced.startswith("first")
    assert reduced.endswith("last")
    assert len(reduced) < 2000


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[("猫の名前は\nこむぎ", name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp932")],
        ("下周三要去杭州出差，\n记得订酒店。", "gb18030"),
        ("Zoë prefers the café\nby the river.", "cp1252"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    assert decode_text(text.replace("\n", "\r\n").encode(encoding), "note") == text


@pytest.mark.parametrize(
    ("text", "encoding"), [("I’m allergic to peanuts.", "cp1252"), ("猫の名前はこむぎです。", "euc_jp")]
)
def test_a_short_text_in_an_old_encoding_is_not_taken_for_another(text, encoding):
    assert decode_text(text.encode(encoding), "note") == text


def test_a_binary_file_is_refused_by_name():
    with pytest.raises(Malformed, match=r"photo\.png"):
        decode_text(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "photo.png")


@given(st.text(st.characters(max_codepoint=127) | st.sampled_from("ab' ")))
def test_a_text_that_is_all_ascii_has_the_terms_that_it_would_have_beside_any_other(text):
    assert [*terms(text), "猫"] == terms(f"{text} 猫")
