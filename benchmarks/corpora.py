"""Reading the public data sets, and loading them into spaces."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.instance import Space


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    """The refs that answer it."""
    category: int = 0
    position: int = 0


@dataclass(frozen=True)
class Dialogue:
    """One LoCoMo file."""

    name: str
    speakers: tuple[str, str]
    sessions: dict[str, list[dict[str, str]]]
    questions: list[Question]

    def load_into(self, space: Space) -> dict[str, str]:
        """Gives each turn's id by its ref."""
        return {
            turn["ref"]: id
            for name, turns in self.sessions.items()
            for turn, id in zip(turns, space.record(name, turns), strict=True)
        }


@dataclass(frozen=True)
class Passages:
    """One file in the SQuAD layout."""

    name: str
    memories: list[dict[str, str]]
    questions: list[Question]

    def load_into(self, space: Space) -> None:
        space.remember_all(self.memories)


def dialogues(data: Path) -> list[Dialogue]:
    return [_dialogue(file.stem, _read(file)) for file in sorted((data / "locomo").glob("*.json"))]


def _dialogue(name: str, file: dict[str, Any]) -> Dialogue:
    talk = file.get("conversation", file)
    sessions = {}
    for key in filter(re.compile(r"session_\d+").fullmatch, talk):
        at = datetime.strptime(talk[f"{key}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        sessions[key] = [
            {
                "role": "user" if turn["speaker"] == talk["speaker_a"] else "assistant",
                "speaker": turn["speaker"],
                "text": turn["text"] + (f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""),
                "ref": turn["dia_id"],
                "at": at.isoformat(),
            }
            for turn in talk[key]
        ]
    refs = {turn["ref"] for turns in sessions.values() for turn in turns}
    questions = [
        Question(item["question"], evidence, item["category"], position)
        for position, item in enumerate(file["qa"])
        if item["category"] <= 4 and (evidence := frozenset(re.findall(r"D\d+:\d+", " ".join(item["evidence"]))) & refs)
    ]
    return Dialogue(name, (talk["speaker_a"], talk["speaker_b"]), sessions, questions)


def unanswerable(file: Dialogue, files: Sequence[Dialogue]) -> list[str]:
    """The next file's questions about single facts and times, asked about this file's speakers."""
    other = files[(files.index(file) + 1) % len(files)]
    names = dict(zip(other.speakers, file.speakers, strict=True))
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, names))})\b")
    asked = [question.text for question in other.questions if question.category in (2, 4)]
    return [pattern.sub(lambda match: names[match[1]], text) for text in asked]


def passages(data: Path) -> list[Passages]:
    sets = []
    for file in sorted((data / "squad").glob("*.json")):
        paragraphs = [paragraph for article in _read(file)["data"] for paragraph in article["paragraphs"]]
        refs = {text: str(number) for number, text in enumerate(dict.fromkeys(p["context"] for p in paragraphs))}
        questions = [
            Question(item["question"], frozenset([refs[paragraph["context"]]]))
            for paragraph in paragraphs
            for item in paragraph["qas"]
            if item["question"].strip()
        ]
        sets.append(Passages(file.stem, [{"text": text, "ref": ref} for text, ref in refs.items()], questions))
    return sets


def _read(file: Path) -> Any:
    return json.loads(file.read_bytes())
