"""GaOTTT's SQLite file. Its vectors are of another model, so every text is embedded again."""

import json
from collections.abc import Iterator, Sequence

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.domain.kinds import KINDS, KindName
from orbitwell_importing import values
from orbitwell_importing.building import link_item, memory_items
from orbitwell_importing.databases import Row, opened
from orbitwell_importing.fields import COLUMNS, Record, memory_fields
from orbitwell_importing.files import File
from orbitwell_importing.frontmatter import as_yaml
from orbitwell_importing.items import Item
from orbitwell_importing.reading import Reading, or_skip
from orbitwell_importing.times import Times

# It says by its source what kind a memory is.
_KINDS: dict[str, KindName] = {name: name for name, kind in KINDS.items() if kind.evidence and not kind.needs_evidence}
_OF_A_NODE = ("mass", "last_access", "is_archived", "emotion_weight", "certainty", "expires_at")


def read(file: File, beside: Sequence[File], reading: Reading) -> Iterator[Item]:
    with opened(file, beside, reading) as database:
        if not {"id", "content"} <= set(database.columns("documents")):
            raise Malformed("It is a SQLite file, but not GaOTTT's: it has no table `documents(id, content)`.")
        nodes = {
            row.get("id"): {name: row[name] for name in _OF_A_NODE if row.get(name) is not None}
            for _, row in database.rows("nodes", progress=False)
        }
        links = [
            link_item(
                place, row.get("src"), row.get("dst"), {"type": row.get("edge_type"), "confidence": row.get("weight")}
            )
            for place, row in database.rows("directed_edges", progress=False)
        ]
        closed = {link.target: link.type for link in links if link.type in ("completed", "abandoned")}
        for place, row in database.rows("documents"):
            node, outcome = nodes.get(row["id"], {}), closed.get(str(row["id"]))
            yield from or_skip(place, _document, place, row, node, outcome, reading)
    yield from links


def _document(place: str, row: Row, node: Row, outcome: str | None, reading: Reading) -> Iterator[Item]:
    metadata = _metadata(row.get("metadata"), place, reading)
    record = Record(metadata | node, COLUMNS, place, reading, Times(reading))
    fields = memory_fields(record)
    last_access = record.take("last_access", record.time) if node.get("last_access") else None
    kind = _KINDS.get(fields.get("source", ""), "note")
    archived, finished = record.take("is_archived", values.flag), outcome if KINDS[kind].work else None
    if emotion := record.take("emotion_weight", values.number):
        fields["emotion"] = min(max(emotion, -1.0), 1.0)
    fields |= {
        "text": str(row["content"] or ""),
        "ref": str(row["id"]),
        "kind": kind,
        "source": fields.get("source", "gaottt"),
        "at": fields.get("at", last_access),
        "created": fields.get("created", fields.get("at", last_access)),
        "updated": last_access,
        # It archives a task that is over, and a memory that is to be forgotten.
        **({"progress": finished, "resolved": True, "digested": True} if finished else {"forgotten": archived}),
        "extra": {name: as_yaml(value) for name, value in record.rest.items()},
    }
    yield from memory_items(place, fields, (str(row["id"]),))


def _metadata(written: object, place: str, reading: Reading) -> Row:
    try:
        found = json.loads(str(written or "{}")) or {}
        json.dumps(found, ensure_ascii=False).encode()
        return {str(name): value for name, value in found.items()}
    except (ValueError, AttributeError):
        reading.notice("`metadata` is not a JSON object, and is only kept.", place)
        return {"metadata": written}
