from datetime import date

import pytest
import regex

from orbitwell_recall.search.query import read

TODAY = date(2026, 3, 4)
NAMES = {name: name.lower() for name in ("Mika", "Mika Sato", "Will", "美香", "Οδυσσέας", "İpek")}


@pytest.mark.parametrize(
    ("query", "speakers", "text"),
    [
        ("Where is MIKA's bike?", ["mika"], "Where is bike?"),
        ("Did Will meet mika sato?", ["will", "mika sato"], "Did meet ?"),
        ("What will Mikael cook?", [], "What will Mikael cook?"),
        ("美香の猫", ["美香"], "の猫"),
        ("İzmir ve ΟΔΥΣΣΈΑΣ, İpek", ["οδυσσέας", "İpek".lower()], "İzmir ve ,"),
    ],
)
def test_speakers_are_named_by_whole_words_in_any_case(query, speakers, text):
    reading = read(query, NAMES, TODAY)
    assert (reading.speakers, reading.text) == (speakers, text)


def test_thousands_of_speakers_cost_no_pattern_each(monkeypatch):
    query = " ".join(f"w{number}" for number in range(300))
    names = {query[start : start + length]: "someone" for start in range(1000) for length in (5, 6, 7)}
    compiled, real = [], regex.compile
    monkeypatch.setattr(regex, "compile", lambda *given: compiled.append(given) or real(*given))
    assert read(query, names, TODAY).speakers == ["someone"]
    assert not compiled


def test_each_of_many_concepts_is_given_to_its_own_word_without_a_look_at_the_others():
    units = read("猫" * 50_000, {}, TODAY).units
    assert len(units) == 50_000
    assert {len(unit.senses) for unit in units} == {len(read("猫", {}, TODAY).units[0].senses)} != {0}
