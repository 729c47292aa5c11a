"""Matching the files of a folder with the memories of its space, to see what needs attention."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

from orbitwell_gateway.vault.folder import Seen
from orbitwell_gateway.vault.state import FileRecord

_COPY = (
    "It is a second file of one memory, as a conflict leaves. Delete the one that you do not want, "
    "or remove its `orbitwell_id` to make it a memory of its own."
)
_STRANGER = "Its `orbitwell_id` is not a memory of this space. Remove that line to add it."


@dataclass
class Survey:
    files: dict[str, Seen] = field(default_factory=dict)
    """The one file that stands for each memory."""
    new: list[Seen] = field(default_factory=list)
    erased: list[Seen] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """Memories that may differ from their files: first those whose files have changed."""
    missing: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)


def survey(
    files: Iterable[Seen], filed: Mapping[str, FileRecord], latest: Mapping[str, str], erased: Container[str]
) -> Survey:
    found = Survey()
    by_id: defaultdict[str, list[Seen]] = defaultdict(list)
    for file in files:
        by_id[file.id].append(file)
    # An editor that has had a new note open since before it got its id saves it without one.
    vacant = {each.place: id for id, each in filed.items() if id not in by_id and (id in latest or id in erased)}
    for file in by_id.pop("", []):
        (by_id[vacant[file.place]] if file.place in vacant else found.new).append(file)
    for id, some in by_id.items():
        if id in erased:
            found.erased += some
        elif id not in latest:
            found.problems |= {file.name: _STRANGER for file in some}
        else:
            place = filed[id].place if id in filed else ""
            found.files[id] = own = min(some, key=lambda file: (file.place != place, len(file.name), file.name))
            found.problems |= {file.name: _COPY for file in some if file is not own}
    later = []
    for id, event in latest.items():
        stands, known = found.files.get(id), filed.get(id) or FileRecord()
        if stands is None and known.place:
            found.missing.append(id)
        elif stands and (stands.digest, stands.place) != (known.digest, known.place):
            found.changed.append(id)
        elif event != known.event:
            later.append(id)
    found.changed += later
    return found
