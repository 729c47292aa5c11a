"""When ambient recall speaks, and whether it then has the evidence."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import msgspec

from benchmarks.corpora import Dialogue, Question, unanswerable
from benchmarks.instance import Instance, Space
from benchmarks.retrieval import Figures
from orbitwell_gate.calibration import Example

HERE = Path(__file__).parent


def held_out_notes() -> dict[str, Example]:
    """The first-person sets, by name. They were never used for fitting."""
    files = sorted((HERE / "first_person").glob("*.json"))
    return {file.stem: msgspec.json.decode(file.read_bytes(), type=Example) for file in files}


def off_topic_prompts() -> list[str]:
    return list(json.loads((HERE / "off_topic.json").read_bytes())["prompts"])


def spoke(space: Space, prompt: str, evidence: frozenset[str] = frozenset()) -> bool:
    """With the evidence among its cards, if there is any."""
    reminded = space.ambient(prompt)
    return any(card["ref"] in evidence for card in reminded["cards"]) if evidence else bool(reminded["block"])


def on_dialogues(
    instance: Instance, files: Sequence[Dialogue], asked: dict[str, list[Question]] | None = None
) -> Figures:
    off_topic = off_topic_prompts()
    groups: dict[str, list[bool]] = {"answerable": [], "unanswerable": [], "off-topic": []}
    for file in files:
        space, questions = instance.space(file.name), asked[file.name] if asked else file.questions
        groups["answerable"] += [spoke(space, question.text, question.evidence) for question in questions]
        groups["unanswerable"] += [spoke(space, prompt) for prompt in unanswerable(file, files) if len(files) > 1]
        groups["off-topic"] += [spoke(space, prompt) for prompt in off_topic]
    return _shares("LoCoMo gate", groups)


def on_notes(instance: Instance) -> Figures:
    groups: dict[str, list[bool]] = {}
    for person, example in held_out_notes().items():
        space = instance.space(person)
        space.remember_all([{"text": text, "ref": ref} for ref, text in example.notes.items()])
        for group, prompt, evidence in example.prompts():
            outcome = spoke(space, prompt, evidence)
            for name in (group, f"{group}, {person[:2]}"):
                groups.setdefault(name.replace("_", "-"), []).append(outcome)
    return _shares("First-person gate", dict(sorted(groups.items())))


def _shares(title: str, groups: dict[str, list[bool]]) -> Figures:
    return {f"{title}, {name} ({len(each)} prompts)": mean(each) for name, each in groups.items() if each}
