"""The forgetting curve of `field/fading.py` for all memories at once, in SQL. A test keeps the two in step."""

from dataclasses import dataclass
from datetime import datetime

from orbitwell_common.runtime.columns import as_json
from orbitwell_recall.field import fading
from orbitwell_recall.projection.times import DAY, micros
from orbitwell_recall.views.filters import Selection, kinds

_SHAPE = as_json([{"id": "VARCHAR", "uses": "BIGINT", "last": "BIGINT", "own_mass": "DOUBLE", "mass": "DOUBLE"}])


@dataclass(frozen=True)
class Idleness:
    """Expressions for a selection of memories."""

    days: str
    faded: str
    dormant: str
    mass: str = "coalesce(used.mass, 1)"
    own_mass: str = "coalesce(used.own_mass, 1)"
    """Without that of the memories which it has absorbed."""


def idleness(selection: Selection, now: datetime) -> Idleness:
    state, used = selection.state, []
    for id in state.touched():
        uses, last = fading.use_of(state, id)
        masses = {"own_mass": state.learned.field.body(id).mass, "mass": state.mass(id)}
        used.append({"id": id, "uses": uses, "last": last and micros(last), **masses})
    rows = f"SELECT unnest(from_json({selection.value(as_json(used))}, '{_SHAPE}'), recursive := true)"
    selection.joins.append(f"LEFT JOIN ({rows}) used ON used.id = item.id")
    days = f"(({micros(now)} - greatest(updated, restored, used.last)) / {DAY})"
    idle = f"greatest({days}, 0)"
    freshness, feeling = f"(1 + exp(-{idle} / 1.5))", "(1 + 0.8 * arousal)"
    blend = f"if({idle} <= 3, 0.7 * {freshness} + 0.3 * {feeling}, 0.3 * {freshness} + 0.7 * {feeling})"
    closed = f"resolved OR (importance <= {fading.MINOR} AND {idle} > {fading.LAPSES})"
    urgency = f"if({closed}, if(digested, 0.02, 0.05), if(arousal > 0.7, 1.5, 1.0))"
    vitality = f"importance * pow(1 + coalesce(used.uses, 0), 0.3) * exp(-0.05 * {idle}) * {blend} * {urgency}"
    fades = f"{kinds(lambda kind: kind.fades)} AND NOT (pinned OR protected OR anchor)"
    return Idleness(
        days,
        faded=f"({fades} AND {vitality} < {fading.ARCHIVED_BELOW})",
        dormant=f"({days} >= {fading.DORMANT_AFTER.days} AND {Idleness.mass} < {fading.LIGHT})",
    )
