"""Diffusion along relations: what a hit brings to mind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from orbitwell_common.domain.records import Relation

# What one step along each type of relation keeps. Any other type counts as `relates_to`.
RELATION_WEIGHTS = {
    "same_event": 1.15,
    "context_of": 1.1,
    **dict.fromkeys(("precedes", "triggers", "evidenced_by"), 1.0),
    **dict.fromkeys(("causes", "emotional_echo"), 0.95),
    **dict.fromkeys(("updates", "promises", "same_topic"), 0.9),
    **dict.fromkeys(("supports", "next_context"), 0.85),
    **dict.fromkeys(("belongs_to", "reflects_on"), 0.8),
    "previous_context": 0.75,
    "relates_to": 0.7,
    **dict.fromkeys(("contradicts", "blocks"), 0.45),
    **dict.fromkeys(("supersedes", "old_version"), 0.35),
}
_HOP_FACTORS = (0.8, 0.6)
_LEAST_CONFIDENCE = 0.55
_LEAST_ACTIVATION = 0.18
# Of a hub's relations only the strongest are followed, which bounds a walk at 156 steps for each hit.
_FAN = 12


@dataclass(frozen=True)
class Path:
    ids: tuple[str, ...]
    types: tuple[str, ...]
    strength: float
    confidence: float = 1.0


def relation_weight(link: Relation) -> float:
    return link.confidence * RELATION_WEIGHTS.get(link.type, RELATION_WEIGHTS["relates_to"])


def diffuse(hit: str, relations_of: Callable[[str], list[Relation]], salience: Callable[[str], float]) -> list[Path]:
    """The best path to each memory reached, with the sum of all its paths as its strength, strongest first.

    A memory whose salience is zero is neither reached nor passed through.
    """

    def onward(path: Path) -> Iterator[Path]:
        here = path.ids[-1]
        for link in sorted(relations_of(here), key=relation_weight, reverse=True)[:_FAN]:
            there = link.target if link.source == here else link.source
            if link.confidence >= _LEAST_CONFIDENCE and there not in path.ids and salience(there):
                strength, confidence = path.strength * relation_weight(link), min(path.confidence, link.confidence)
                yield Path((*path.ids, there), (*path.types, link.type), strength, confidence)

    reached: dict[str, list[Path]] = {}
    frontier = [Path((hit,), (), 1.0)]
    for factor in _HOP_FACTORS:
        frontier = [longer for path in frontier for longer in onward(path)]
        for path in frontier:
            if (activation := path.strength * factor * salience(path.ids[-1])) >= _LEAST_ACTIVATION:
                reached.setdefault(path.ids[-1], []).append(replace(path, strength=activation))
    summed = (
        replace(max(paths, key=lambda path: path.strength), strength=sum(path.strength for path in paths))
        for paths in reached.values()
    )
    return sorted(summed, key=lambda path: (-path.strength, path.ids))
