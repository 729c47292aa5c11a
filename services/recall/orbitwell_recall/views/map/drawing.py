"""Drawing the map from places and the past. It touches no state, and so can run in a thread."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from orbitwell_common.domain.records import Relation
from orbitwell_common.events.field import Body
from orbitwell_common.gist.keywords import topics
from orbitwell_common.messages.surveys import FieldMap, MapLink, MapMove, MapPoints, MapRegion
from orbitwell_recall.views.map.layout import Places, k_means, nearest_centres
from orbitwell_recall.views.map.past import Past

Place = tuple[float, float]

STEPS = 1000
"""The most that a history has. Past that, a step stands for several events."""
_REGIONS, _SMALLEST_REGION = 12, 9
_READ_FOR_A_LABEL = 24
_DIGITS = 4
# A relation that was stored so soon after its ends came with them, as in an import, and is as old as they are.
_STORED_TOGETHER = timedelta(minutes=10)
# Where a label may stand, from the centre of its region.
_ASIDE = np.array([(0, 0), (0, -0.07), (0, 0.07), (-0.07, 0), (0.07, 0), (0, -0.13)], np.float32)


class Point(NamedTuple):
    """What the map needs of a memory or turn."""

    id: str
    seq: int
    turn: bool
    at: datetime
    created: datetime
    tags: Sequence[str]


Read = Callable[[Sequence[str]], list[str]]
"""Gives the texts of a few points."""


def draw(
    items: Sequence[Point], relations: Sequence[Relation], places: Mapping[str, Place], past: Past, read: Read
) -> FieldMap:
    """`items` has the memories first. `places` has those of queries too."""
    placed = [item for item in items if item.id in places]
    points = {item.id: point for point, item in enumerate(placed)}
    bodies = [(seq, body) for seq, body in past.bodies if body.id in points]
    times = {item.seq: min(item.at, item.created) for item in placed} | {seq: past.times[seq] for seq, _ in bodies}
    links = []
    for link in relations:
        if link.source in points and link.target in points and (seq := past.relations.get(link.id)):
            links.append((seq, points[link.source], points[link.target]))
            ends = [placed[point] for point in links[-1][1:]]
            came_along = past.times[seq] - max(item.created for item in ends) < _STORED_TOGETHER
            times[seq] = max(times[item.seq] for item in ends) if came_along else past.times[seq]
    step_of, steps = _steps(times)
    moves = {(step_of[seq], points[body.id]): body for seq, body in sorted(bodies, key=lambda each: step_of[each[0]])}
    anchors = np.array([places[item.id] for item in placed], np.float32).reshape(-1, 2)
    region_of, regions = _regions(placed, anchors, read)
    x, y = anchors.astype(float).round(_DIGITS).T.tolist()
    born = tuple(step_of[item.seq] for item in placed)
    return FieldMap(
        points=MapPoints(id=tuple(points), x=tuple(x), y=tuple(y), born=born, region=region_of),
        memories=sum(not item.turn for item in placed),
        unplaced=len(items) - len(placed),
        regions=regions,
        steps=steps,
        moves=tuple(MapMove(*key, round(body.mass, 3), *_displacement(body, places)) for key, body in moves.items()),
        links=tuple(MapLink(*link) for link in sorted((step_of[seq], *ends) for seq, *ends in links)),
    )


def _steps(times: Mapping[int, datetime]) -> tuple[dict[int, int], tuple[datetime, ...]]:
    """Steps count events and not hours, so that a busy evening is not lost in a quiet year."""
    in_order = sorted(times, key=lambda seq: (times[seq], seq))
    step_of = {seq: rank * min(STEPS, len(times)) // len(times) for rank, seq in enumerate(in_order)}
    return step_of, tuple({step: times[seq] for seq, step in step_of.items()}.values())


def _displacement(body: Body, places: Mapping[str, Place]) -> Place:
    """A pull is a share of the way to something, which means the same on the plane."""
    x, y = places[body.id]
    ends = [(pull.displacement, places[pull.id]) for pull in body.pulls if pull.id in places]
    dx, dy = sum(share * (end[0] - x) for share, end in ends), sum(share * (end[1] - y) for share, end in ends)
    return round(dx, _DIGITS), round(dy, _DIGITS)


def _regions(items: Sequence[Point], anchors: Places, read: Read) -> tuple[tuple[int, ...], tuple[MapRegion, ...]]:
    if not items:
        return (), ()
    seeds = [0]
    for _ in range(min(_REGIONS, len(items) // _SMALLEST_REGION) - 1):
        seeds.append(int(((anchors[:, None] - anchors[seeds]) ** 2).sum(axis=2).min(axis=1).argmax()))
    centres = k_means(np.concatenate([anchors[seeds], anchors]), len(seeds), rounds=12)
    region_of = nearest_centres(anchors, centres)
    regions: list[MapRegion] = []
    for number, centre in enumerate(centres):
        x, y = max(centre + _ASIDE, key=lambda spot: (((anchors - spot) * (1, 2)) ** 2).sum(axis=1).min()).tolist()
        members = [items[point] for point in np.flatnonzero(region_of == number).tolist()]
        label = _label(members, {region.label for region in regions}, read)
        regions.append(MapRegion(label, round(x, _DIGITS), round(y, _DIGITS)))
    return tuple(region_of.tolist()), tuple(regions)


def _label(members: Sequence[Point], taken: set[str], read: Read) -> str:
    """A tag that a quarter of them share, or else a word that they return to."""
    tags = Counter(tag for item in members for tag in item.tags)
    shared = [tag for tag, count in tags.most_common(3) if 4 * count >= len(members)]
    sample = [text[:400] for text in read([each.id for each in members[:: max(1, len(members) // _READ_FOR_A_LABEL)]])]
    words = (*shared, *(word for word in topics(sample, 8) if sum(word in text for text in sample) > 1))
    return next((word for word in words if word not in taken), "")
