"""Whether the FLASH index leads to its memories, and what the write gate keeps."""

import json
import random
from collections.abc import Sequence
from statistics import mean

from benchmarks.corpora import Dialogue, Passages
from benchmarks.gate import HERE, held_out_notes
from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from orbitwell_gate.calibration import built_in_examples

_MEMORIES = 500


def on_flash(instance: Instance, files: Sequence[Dialogue], passage_sets: Sequence[Passages]) -> Figures:
    stores = {
        "notes in three languages": [
            text for example in (*held_out_notes().values(), *built_in_examples()) for text in example.notes.values()
        ],
        "LoCoMo turns as memories": [
            turn["text"] for file in files[:2] for turns in file.sessions.values() for turn in turns
        ],
        "passages": [memory["text"] for file in passage_sets for memory in file.memories],
    }
    figures = {}
    for name, texts in stores.items():
        if len(distinct := sorted(set(texts))) >= _MEMORIES:
            space = instance.space(f"flash of {name}")
            ids = space.remember_all([{"text": text} for text in random.Random(1).sample(distinct, _MEMORIES)])
            hits = {entry["id"]: space.found(entry["keywords"]) for entry in space.call("GET", "flash")["entries"]}
            figures[f"FLASH, {name}: entries ({len(hits)}) that find their memory"] = mean(
                id in hits[id] for id in hits
            )
            figures[f"FLASH, {name}: memories that it leads to"] = len(set().union(*hits.values())) / len(ids)
    return figures


def on_the_write_gate(instance: Instance) -> Figures:
    """No list or weight was tuned on these."""
    examples = held_out_notes().values()
    groups = {
        "lasting facts": [list(example.notes.values()) for example in examples],
        "chatter": [json.loads((HERE / "chatter.json").read_bytes())["held_out"]],
        "questions and chores": [example.off_topic for example in examples],
    }
    figures = {}
    for name, people in groups.items():
        kept = [
            instance.space(f"{name} {number}").call("POST", "candidates", text=text)["decision"] == "keep"
            for number, texts in enumerate(people)
            for text in texts
        ]
        figures[f"Write gate, {name} ({len(kept)}) kept"] = mean(kept)
    return figures
