"""Whether forgetting a memory hides the turns that say the same, and no others. The pairs are model-written."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchmarks.corpora import Dialogue
from benchmarks.instance import Instance, Space
from benchmarks.retrieval import Figures


def measure(instance: Instance, dialogues: list[Dialogue]) -> Figures:
    pairs = json.loads(Path(__file__).with_name("sameness.json").read_text(encoding="utf-8"))
    hidden: defaultdict[str, list[bool]] = defaultdict(list)
    for number, pair in enumerate(pairs):
        space = instance.space(f"forgetting-{number}")
        space.record("chat", [{"role": "assistant" if pair["kind"] == "reply" else "user", "text": pair["turn"]}])
        group = "says the same" if pair["same"] else "says something else"
        found = bool(_hidden_by_forgetting(space, [pair["fact"]]))
        for name in (group, f"{group}, {pair['kind']}", f"{group}, {pair['language']}"):
            hidden[name].append(found)
    figures = {f"hidden: {name}, of {len(found)}": mean(found) for name, found in sorted(hidden.items())}
    for file in dialogues[:1]:
        turns = file.load_into(space := instance.space("forgetting-beside"))
        facts = sorted({pair["fact"] for pair in pairs})
        figures[f"hidden of someone else's {len(turns)} turns, for each fact forgotten"] = _hidden_by_forgetting(
            space, facts
        ) / len(facts)
    return figures


def _hidden_by_forgetting(space: Space, facts: list[str]) -> int:
    """How many turns are no longer shown unasked."""
    for id in space.remember_all([{"text": fact} for fact in facts]):
        space.call("DELETE", f"memories/{id}")
    return int(space.state()["turns"] - space.call("GET", "turns", unasked=True, limit=1)["total"])
