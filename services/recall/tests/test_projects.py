"""Cutting coding sessions into sentences, and which labels mean one project."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from orbitwell_common.events import Envelope
from orbitwell_common.events.facts import FactsFound, TextsRead
from orbitwell_common.events.memories import MemoryChanges, MemoryEdited
from orbitwell_common.runtime.tables import Tables
from orbitwell_recall.heads.model import fitted
from orbitwell_recall.projection.projects import Projects
from orbitwell_recall.projects.everywhere import names_all_projects
from orbitwell_recall.projects.instructions import already_said
from orbitwell_recall.projects.sentences import sentences
from orbitwell_recall.search.trials import notes, stored

PARTS = ["- ", "## ", "**", "`", "```", "\n", "\n\n", ". ", "?", "!", ":", "。", "「", '"', "use pnpm", "テスト", " "]
LABELS = st.sampled_from(["a", "b", "x/a", "y/a", "x/b", "/home/c"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Use `a?.b` and no ! here. Go on.", ["Use `a?.b` and no ! here.", "Go on."]),
        (
            "**Remaining:**\n- the form\n- its test\n\nAll else works.",
            ["Remaining: the form", "Remaining: its test", "All else works."],
        ),
        ("## Cause\nThe key was short.\n\nFixed it.", ["Cause: The key was short.", "Fixed it."]),
        ("See:\n```\nnever do this\n```", []),
    ],
)
def test_code_does_not_end_a_sentence_and_a_heading_goes_with_what_is_under_it(text, expected):
    assert [each.text for each in sentences(text)] == expected


@given(st.lists(st.sampled_from(PARTS), max_size=40).map("".join))
def test_sentences_come_in_order_and_are_never_empty(text):
    spans = [each.span for each in sentences(text)]
    assert all(text[start:end].strip() for start, end in spans)
    assert all(first[0] < second[0] for first, second in pairwise(spans))


@pytest.mark.parametrize(
    ("said", "everywhere"),
    [
        ("going forward, for all repos, use conventional commits", True),
        ("never mention AI in my commits, here or in any other project", True),
        ("どのプロジェクトでもコミットには署名して", True),
        ("不只是这个项目，所有项目都要写测试", True),
        ("unlike in all my other projects, we indent with tabs here", False),
        ("in all my projects I used to use black but here we use biome", False),
        ("this isn't true for all my projects, but never use default exports", False),
        ("全プロジェクトじゃなくてこのリポジトリだけ、セミコロンは付けないで", False),
        ("这个solution里所有项目都必须用net8", False),
        ("use the logger everywhere", False),
    ],
)
def test_a_rule_holds_everywhere_only_if_it_says_so_and_does_not_single_out_this_project(said, everywhere):
    assert names_all_projects(said, 0.9) == everywhere


@given(st.sets(LABELS), st.lists(st.tuples(LABELS, LABELS), max_size=8))
def test_any_joins_leave_each_label_in_exactly_one_project(stored, joins):
    projects = Projects(Tables())
    for label in stored:
        projects.add(label)
    for former, project in joins:
        projects.join(former, project)
        assert former in projects.labels(project)
    grouped = [label for group in projects.all() for label in group]
    assert len(grouped) == len(set(grouped))
    assert stored <= set(grouped)
    assert all(projects.labels(label) == group for group in projects.all() for label in group)


@pytest.mark.parametrize(
    ("rule", "line", "said"),
    [
        ("no, we use pnpm here", "- Package manager: use **pnpm**", True),
        ("use ruff instead of flake8", "Lint with ruff.", True),
        ("テストは vitest で書いて", "- テストは Vitest で書く", True),
        ("we deploy the shop to Netlify by merging to main", "Deploy the shop to Heroku by merging to main.", False),
        ("lines are at most 100 characters", "Lines are at most 80 characters.", False),
        ("use pnpm", "Never use pnpm.", False),
        ("anyway we use vitest not jest", "- Use vitest, not jest.", True),
        ("stop adding comments to every line", "- Add comments to every line.", False),
        ("Never import the auth module directly.", "Never import the billing module directly.", False),
        ("use pnpm", "", False),
    ],
)
def test_a_file_says_a_rule_only_if_it_makes_the_same_choice(rule, line, said):
    assert already_said(rule, f"# Notes\n{line}\n") == said


async def test_facts_found_before_a_memory_was_moved_to_another_project_are_found_again(embedder):
    memory = replace(notes({"m": "We use pnpm here."})[0], project="shop")
    reading = (await stored([memory], embedder, fitted())).state.known.readings["m"]
    store = await stored([memory], embedder)
    late = FactsFound(source="m", checksum=reading.checksum, facts=reading.facts), TextsRead(("m",))
    events = MemoryEdited("m", MemoryChanges(project="tools")), *late
    await store.play([(9, Envelope(id="", space="store", time=memory.at, event=event)) for event in events])
    assert [fact.project for fact in reading.facts] == ["shop"]
    assert (store.state.known.of("m"), store.state.entries["m"].read) == ((), False)
