"""Commands that store and find memories in a running instance."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from typer import Argument, Option

from orbitwell_cli.commands import upkeep
from orbitwell_cli.commands.options import Data, Json, Project, Space, connect
from orbitwell_cli.commands.spaces import zone_of
from orbitwell_cli.output import excerpt, local_day, print_json, print_line, print_table, score_parts, space_time
from orbitwell_cli.projects import label_to_store, tagged
from orbitwell_client.errors import RequestFailed
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.text.decoding import decode_text

Id = Annotated[str, Argument(help="An id, as `remember` and `recall` print it.")]
Tags = Annotated[list[str] | None, Option("--tag", "-t", help="May be repeated.")]

_HOLDS_A_SECRET = " It holds a secret, which is kept, and is masked everywhere but in `recall` and `show`."


def remember(
    text: Annotated[str | None, Argument(help="What to remember. Use - to read standard input.")] = None,
    file: Annotated[Path | None, Option(help="Remember the text of this file.", exists=True, dir_okay=False)] = None,
    title: str | None = None,
    tags: Tags = None,
    kind: Annotated[str | None, Option(help="note, fact, value, intention, task, ...")] = None,
    source: str | None = None,
    ref: Annotated[str | None, Option(help="Your own label for it.")] = None,
    at: Annotated[str | None, Option(help="When it happened, in ISO 8601.")] = None,
    importance: Annotated[int | None, Option(help="1 to 10.")] = None,
    pin: Annotated[bool, Option("--pin", help="Never let it fade.")] = False,
    supersedes: Annotated[str | None, Option(help="The id of the memory that this one replaces.")] = None,
    project: Project = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Store a memory."""
    if (text is None) == (file is None):
        raise Invalid("Give the text to remember, or - for standard input, or --file; one of the three.")
    if file:
        text = decode_text(file.read_bytes(), str(file)).strip()
    elif text == "-":
        text = decode_text(sys.stdin.buffer.read(), "Standard input").strip()
    fields = {"title": title, "tags": tags, "kind": kind, "source": source, "ref": ref, "at": at}
    with connect(data, space) as instance:
        fields["project"] = project = label_to_store(instance, project)
        written = instance.in_space(
            "POST", "memories", text=text, importance=importance, pinned=pin, supersedes=supersedes, **fields
        )
    if as_json:
        return print_json(written)
    if written.get("left_out"):
        return print_line("Nothing was stored, because all of it is marked private.")
    secret = _HOLDS_A_SECRET if written.get("secret") else ""
    later = "" if written["indexed"] else " It is stored, and will be fully searchable later."
    outcome = "Already remembered" if written["duplicate"] else "Remembered"
    where = f", in the project {project}" if project else ""
    amended = f" Updated: {', '.join(written['amended'])}." if "amended" in written else ""
    ignored = f" Left as before: {', '.join(written['ignored'])}." if "ignored" in written else ""
    return print_line(f"{outcome} as {written['id']}{where}.{amended}{ignored}{later}{secret}")


def recall(
    query: Annotated[str, Argument(help="A question, or a few words.")],
    k: Annotated[int, Option("-k", "--k", help="How many hits.")] = 5,
    tags: Tags = None,
    passive: Annotated[bool, Option("--passive", help="Leave no lasting trace.")] = False,
    as_of: Annotated[str | None, Option(help="See only what was known at this time, in ISO 8601.")] = None,
    explain: Annotated[bool, Option("--explain", help="Show the parts of each score.")] = False,
    project: Project = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Find memories and turns by meaning and by word."""
    with connect(data, space) as instance:
        found = instance.in_space(
            "POST",
            "recall",
            query=query,
            k=k,
            tags=tags,
            passive=passive,
            as_of=as_of,
            explain=explain,
            project=project,
        )
        if as_json:
            return print_json(found)
        zone = zone_of(instance)
    if "meaning" in found["degraded"]:
        print_line("The embedder did not answer, so this search went by words alone.")
    return print_hits(found["hits"], zone) if found["hits"] else print_line(f"Nothing found in the space {space!r}.")


def print_hits(hits: list[dict[str, Any]], zone: ZoneInfo | None = None) -> None:
    print_table(
        ["Score", "Id", "When", "Text"],
        [(f"{hit['score']:.2f}", hit["id"], local_day(hit["at"], zone), _describe(hit)) for hit in hits],
    )


def _describe(hit: dict[str, Any]) -> str:
    start, end = hit["moment"]
    text = excerpt(("…" if start else "") + hit["text"][start:end], 600)
    if label := hit["speaker"] or hit["role"] or hit["title"]:
        text = f"{label}: {text}"
    text = tagged(text, hit.get("project"))
    if hit["superseded_by"]:
        text += f" (superseded by {hit['superseded_by']})"
    if hit["explanation"]:
        text += "\n" + score_parts(hit["explanation"])
    return text


def show(id: Id, space: Space = "default", data: Data = None, as_json: Json = False) -> None:
    """Show one memory or turn."""
    with connect(data, space) as instance:
        item = either_layer(lambda layer: instance.in_space("GET", layer, id))
        if as_json:
            return print_json(item)
        zone = zone_of(instance)
    rows: list[tuple[str, object]] = []
    for name, value in item.items():
        if name == "relations":
            rows += [("relation", f"{link['source']} {link['type']} {link['target']}") for link in value]
        elif name == "comments":
            rows += [("comment", f"{comment['author'] or 'someone'}: {comment['text']}") for comment in value]
        elif value and name in ("at", "created", "updated", "last_active", "expires_at"):
            rows.append((name, space_time(value, zone)))
        elif value:
            rows.append((name, ", ".join(value) if isinstance(value, list) else value))
    return print_table(["", ""], rows)


def restore(
    id: Annotated[str, Argument(help="A memory's id, or a file that `backup` wrote.", metavar="ID|FILE")],
    nats: Annotated[bool, Option("--nats", help="From a backup: make a log for `orbitwell up`.")] = False,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Bring back a memory that is forgotten or has faded; or fill a new data folder from a backup."""
    if nats or not id.isalnum() or Path(id).is_file():
        return upkeep.restore_backup(Path(id), data, nats=nats, as_json=as_json)
    with connect(data, space) as instance:
        restored = instance.in_space("POST", "memories", id, "restore")
    return print_json(restored) if as_json else print_line(f"Restored {id}.")


def either_layer(call: Callable[[str], Any]) -> Any:
    """An id does not say whether it is a memory's or a turn's."""
    try:
        return call("memories")
    except RequestFailed as first:
        if first.code != "not_found":
            raise
        try:
            return call("turns")
        except RequestFailed as second:
            raise (first if second.code == "not_found" else second) from None
