"""Small, invented files of each format."""

import json
import sqlite3
import zipfile
from contextlib import closing

from orbitwell_importing import detection
from orbitwell_importing.files import files_at
from orbitwell_importing.items import LeftOut, MemoryItem, Skip, TurnItem
from orbitwell_importing.reading import Options, Reading

MARCH_3 = 1772539200  # 2026-03-03T12:00:00Z

RYE = """---
activation_count: 2.3
arousal: 0.45
comments:
- {id: 0be3f1a97c24, author: Wren, kind: feel, valence: 0.8, created: '2026-03-20T09:10:00+08:00', content: Pleased.}
created: '2026-03-14T21:05:11+08:00'
date: '2026-03-14'
diary_id: 007
domain: [life]
facets:
  season: spring
  people: [Mika, 叔叔]
id: 7c41e09ab2d5
importance: 6
last_active: '2026-03-20T09:10:00+08:00'
name: Rye starter
tags: [baking, family]
type: dynamic
valence: 0.75
why_remembered: |
  Two lines,
  kept.
---
### moment
Mika was given a [[rye starter]] by her uncle and feeds it on Sundays.
"""


class Found:
    """What the readers make of a path."""

    def __init__(self, path, **options):
        reading = Reading(Options(**options))
        with files_at(path) as files:
            parts, said = detection.plan(path, files, reading)
            self.items = [*said, *detection.items(parts, reading)]
        self.formats = {part.format for part in parts}
        self.notices = list(reading.notices)
        self.memories = [item.request for item in self.items if isinstance(item, MemoryItem)]
        self.turns = [item.turn for item in self.items if isinstance(item, TurnItem)]
        self.skips = {item.place: item.cause for item in self.items if isinstance(item, Skip)}
        self.left_out = [item.cause for item in self.items if isinstance(item, LeftOut)]
        self.texts = [each.text for each in (*self.memories, *self.turns)]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def zipped(folder, to):
    with zipfile.ZipFile(to, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return to


def database(path, **tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, rows in tables.items():
            columns = list(dict.fromkeys(column for row in rows for column in row))
            connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
            marks = ", ".join("?" * len(columns))
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", [[*map(row.get, columns)] for row in rows])
    return path


def bucket(id, text, **keys):
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in {"id": id, **keys}.items()) + f"---\n{text}\n"


def ombre(root):
    """Returns the vault, which has `state/` beside it."""
    files = {
        "dynamic/life/Rye starter_7c41e09ab2d5.md": RYE,
        "archive/life/Rye starter_7c41e09ab2d5_7c41e09ab2d5.md": bucket("7c41e09ab2d5", "Older.", created="2026-03-01"),
        "dynamic/未分类/123456789012.md": bucket(
            123456789012, "下周三要去杭州出差。", tags="出差", pinned='"false"', created="2026-03-04 00:30:00"
        ),
        "permanent/life/Bread_p1.md": bucket(
            "p1",
            "Mika prefers rye.",
            type="permanent",
            tags="[profile_fact, haven_favorite]",
            predicate="prefers",
            evidence="[{bucket_id: 7c41e09ab2d5}]",
        ),
        "permanent/inner/Me_s1.md": bucket("s1", "I am Wren.", domain="自我", pinned="true"),
        "feel/沉淀物/w1.md": bucket("w1", "I felt at home.", type="feel", tags="[whisper]"),
        "feel/沉淀物/d1.md": bucket("d1", "A slow, warm day.", type="feel", tags="[daily_impression]"),
        "dynamic/life/Moved_a1.md": bucket("a1", "The old flat was cold.", type="archived", created="2025-01-01"),
        "dynamic/life/Gone_g1.md": bucket("g1", "Deleted long ago.", type="dynamic"),
        "dynamic/life/Broken.md": "---\nid: b1\ntags: [one,\n  - two: {\n---\nUnreadable.\n",
        ".tombstones/g1.json": {"id": "g1"},
        "embeddings.db": "derived",
    }
    for name, content in files.items():
        write(root / "buckets" / name, content)
    said = {"source": "gateway", "conversation_id": "c1", "session_id": "s", "metadata_json": "{}"}
    database(
        root / "state/raw_events.sqlite",
        raw_events=[
            said | {"id": 1, "role": "user", "text": "I baked yesterday.", "created_at": "2026-03-03T20:00:00+08:00"},
            said | {"id": 2, "role": "assistant", "text": "How was it?", "created_at": "2026-03-03T20:00:05+08:00"},
        ],
    )
    database(
        root / "state/reminders.sqlite",
        reminders=[
            {"title": "Feed the starter", "content": "On Sundays", "status": "active", "daily_limit": -1},
            {"title": "Buy flour", "status": "done", "repeat_rule": "once", "end_at": ""},
        ],
    )
    edge = {"source": "123456789012", "relation_type": "causes", "confidence": 0.7, "reason": "A trip"}
    write(root / "state/memory_edges.jsonl", json_lines([edge | {"target": "7c41e09ab2d5"}, edge | {"target": "g1"}]))
    write(root / "state/dreams/dream.md", "A whale in the kitchen.")
    return root / "buckets"


def node(parent, role, text, time=None, content_type="text", **more):
    content = {"content_type": content_type, "parts": text if isinstance(text, list) else [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "create_time": time, "content": content} | more}


def chatgpt(id="c1", question="猫の名前はこむぎ"):
    mapping = {
        "reply": node("tool", "assistant", "A fine name.\ue200cite\ue202turn0search0\ue201"),
        "root": {"parent": None, "message": None},
        "hidden": node("root", "user", "My profile", metadata={"is_visually_hidden_from_conversation": True}),
        "draft": node("hidden", "user", "An earlier wording", MARCH_3 + 900),
        "asked": node("hidden", "user", [{"asset_pointer": "x"}, question], MARCH_3 + 60, "multimodal_text"),
        "call": node("asked", "assistant", "search(cats)", recipient="browser"),
        "tool": node("call", "tool", "Ten results"),
    }
    return {"id": id, "title": "Cats", "create_time": MARCH_3, "mapping": mapping, "current_node": "reply"}


def claude():
    blocks = [{"type": "thinking", "thinking": "Hmm."}, {"type": "hologram"}, {"type": "text", "text": "Noted."}]
    messages = [
        {"uuid": "m1", "sender": "human", "text": "I am allergic to peanuts.", "created_at": "2026-03-03T15:30:00Z"},
        {"uuid": "m2", "sender": "assistant", "text": "Hmm. Noted.", "content": blocks},
        {"uuid": "m3", "sender": "human", "text": "Thanks.", "content": [{"type": "hologram"}]},
    ]
    return {"uuid": "k1", "name": "Food", "created_at": "2026-03-03T15:00:00Z", "chat_messages": messages}


def gaottt(path):
    def document(id, content, **metadata):
        return {"id": id, "content": content, "metadata": json.dumps(metadata)}

    return database(
        path,
        documents=[
            document("d1", "I work at Halden Mills.", source="user", tags=["work"], file_path="cv.md"),
            document("d2", "I now work at Orlo Labs.", source="user"),
            document("d3", "The locker code is 4471.", source="agent"),
            document("d4", "Renew the passport.", source="task"),
            document("d5", "Renewed.", source="agent"),
            document("d6", " "),
        ],
        nodes=[
            {"id": "d1", "mass": 2.5, "last_access": MARCH_3, "emotion_weight": -0.8, "certainty": 0.6},
            {"id": "d2", "last_access": MARCH_3 + 0.5, "expires_at": 4102444800},
            {"id": "d3", "is_archived": 1},
            {"id": "d4", "is_archived": 1},
        ],
        directed_edges=[
            {"src": "d2", "dst": "d1", "edge_type": "supersedes", "weight": 2.0},
            {"src": "d5", "dst": "d4", "edge_type": "completed", "weight": 1.0},
        ],
    )
