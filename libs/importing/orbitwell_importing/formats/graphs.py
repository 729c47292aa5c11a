"""The knowledge graph of MCP's memory server: its file of lines, or what its `read_graph` returns."""

from collections import Counter
from collections.abc import Iterator

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.domain.records import GRAPH_SOURCE, MERGED_INTO
from orbitwell_importing.building import link_item, memory_items
from orbitwell_importing.files import File
from orbitwell_importing.items import Item, LeftOut, Skip
from orbitwell_importing.objects import Object, as_list, as_object
from orbitwell_importing.reading import or_skip
from orbitwell_importing.values import text_or_empty

# Here they would hide one memory behind the other, where the graph only speaks of two entities.
_ACTING = (MERGED_INTO, "supersedes")
_TAG_CHARACTERS = 256


def is_part(found: Object) -> bool:
    entities = map(as_object, as_list(found.get("entities"))[:1])
    return any({"name", "observations"} <= each.keys() or "relationType" in each for each in (found, *entities))


def read(place: str, found: Object, file: File) -> Iterator[Item]:
    if "entities" in found:
        for name in ("entities", "relations"):
            for number, each in enumerate(as_list(found.get(name)), 1):
                yield from or_skip(where := f"{place}, item {number} of {name}", read, where, as_object(each), file)
    elif "from" in found and "to" in found:
        ends = [text_or_empty(found[end]) for end in ("from", "to")]
        kind = text_or_empty(found.get("relationType"))
        stated = {"type": None if kind.lower() in _ACTING else kind, "reason": _spaced(f"{ends[0]} {kind} {ends[1]}")}
        yield link_item(place, _key(file, ends[0]), _key(file, ends[1]), stated)
    elif name := text_or_empty(found.get("name")):
        yield from _entity(place, name, found, file)
    elif "source" in found:  # a line by which some servers know their own file
        yield LeftOut("lines that only mark the file")
    else:
        raise Malformed("It is neither an entity with a `name` nor a relation with `from` and `to`.")


def _entity(place: str, name: str, found: Object, file: File) -> Iterator[Item]:
    """A memory for each observation, so that each can change or be forgotten alone. Relations join the first."""
    kind = _spaced(text_or_empty(found.get("entityType")))
    stated = found.get("observations")
    observations = [each for each in (stated if isinstance(stated, list) else [stated]) if each not in (None, "")]
    alike: Counter[int] = Counter()
    for observation in observations or [kind or _spaced(name)]:
        if not (words := text_or_empty(as_object(observation).get("content", observation))):
            yield Skip(place, "One of its observations is not a text.")
            continue
        alike[len(words)] += 1
        fields = {
            "text": f"{_spaced(name)}: {words}",
            "tags": [kind[:_TAG_CHARACTERS]] if kind else None,
            "source": GRAPH_SOURCE,
            "at": file.modified,
            # By this an erased one is known again, so it tells nothing of the observation but its length.
            "origin": derived_id("entity", name, len(words), alike[len(words)]),
        }
        yield from memory_items(place, fields, (_key(file, name),))


def _spaced(name: str) -> str:
    return " ".join(name.replace("_", " ").split())


def _key(file: File, name: str) -> str:
    return f"entity {file.name} {name}"
