"""Commands that store and find memories in a running instance."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, confirm

from orbitwell_cli.commands import upkeep
from orbitwell_cli.commands.options import Data, Json, Space, connect
from orbitwell_cli.output import excerpt, local_time, print_json, print_line, print_table, score_parts
from orbitwell_client.connection import Connection
from orbitwell_client.errors import RequestFailed
from orbitwell_common.errors import Invalid
from orbitwell_common.text.decoding import decode_text

Id = Annotated[str, Argument(help="An id, as `remember` and `recall` print it.")]
Tags = Annotated[list[str] | None, Option("--tag", "-t", help="May be repeated.")]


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
        written = instance.in_space(
            "POST", "memories", text=text, importance=importance, pinned=pin, supersedes=supersedes, **fields
        )
    if as_json:
        return print_json(written)
    later = "" if written["indexed"] else " It is stored, and will be fully searchable later."
    return print_line(f"{'Already remembered' if written['duplicate'] else 'Remembered'} as {written['id']}.{later}")


def recall(
    query: Annotated[str, Argument(help="A question, or a few words.")],
    k: Annotated[int, Option("-k", "--k", help="How many hits.")] = 5,
    tags: Tags = None,
    passive: Annotated[bool, Option("--passive", help="Leave no lasting trace.")] = False,
    as_of: Annotated[str | None, Option(help="See only what was known at this time, in ISO 8601.")] = None,
    explain: Annotated[bool, Option("--explain", help="Show the parts of each score.")] = False,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Find memories and turns by meaning and by word."""
    with connect(data, space) as instance:
        found = instance.in_space(
            "POST", "recall", query=query, k=k, tags=tags, passive=passive, as_of=as_of, explain=explain
        )
    if as_json:
        return print_json(found)
    if "meaning" in found["degraded"]:
        print_line("The embedder did not answer, so this search went by words alone.")
    return print_hits(found["hits"]) if found["hits"] else print_line(f"Nothing found in the space {space!r}.")


def print_hits(hits: list[dict[str, Any]]) -> None:
    print_table(
        ["Score", "Id", "When", "Text"],
        [(f"{hit['score']:.2f}", hit["id"], local_time(hit["at"], "%Y-%m-%d"), _describe(hit)) for hit in hits],
    )


def _describe(hit: dict[str, Any]) -> str:
    start, end = hit["moment"]
    text = excerpt(("…" if start else "") + hit["text"][start:end], 600)
    if label := hit["speaker"] or hit["role"] or hit["title"]:
        text = f"{label}: {text}"
    if hit["superseded_by"]:
        text += f" (superseded by {hit['superseded_by']})"
    if hit["explanation"]:
        text += "\n" + score_parts(hit["explanation"])
    return text


def show(id: Id, space: Space = "default", data: Data = None, as_json: Json = False) -> None:
    """Show one memory or turn."""
    with connect(data, space) as instance:
        item = _either(lambda layer: instance.in_space("GET", layer, id))
    if as_json:
        return print_json(item)
    rows: list[tuple[str, object]] = []
    for name, value in item.items():
        if name == "relations":
            rows += [("relation", f"{link['source']} {link['type']} {link['target']}") for link in value]
        elif name == "comments":
            rows += [("comment", f"{comment['author'] or 'someone'}: {comment['text']}") for comment in value]
        elif value and name in ("at", "created", "updated", "last_active", "expires_at"):
            rows.append((name, local_time(value)))
        elif value:
            rows.append((name, ", ".join(value) if isinstance(value, list) else value))
    return print_table(["", ""], rows)


def forget(
    id: Id,
    erase: Annotated[bool, Option("--erase", help="Destroy it for good. Turns can only be erased.")] = False,
    with_turns: Annotated[
        bool | None, Option(help="With --erase: also destroy the turns that it came from.", show_default="ask")
    ] = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Hide a memory, or destroy it."""
    with connect(data, space) as instance:
        if erase:
            extra = {"memories": {"with_turns": with_turns}, "turns": {}}
            done = _either(lambda layer: instance.in_space("DELETE", layer, id, erase=True, **extra[layer]))
        else:
            done = instance.in_space("DELETE", "memories", id, with_turns=with_turns)
        if as_json:
            return print_json(done)
        print_line(f"Erased {id}." if erase else f"Forgot {id}. `orbitwell restore {id}` brings it back.")
        if turns := done.get("source_turns"):
            _offer_turns(instance, turns, ask=with_turns is None and sys.stdin.isatty())
    return None


def _offer_turns(instance: Connection, ids: list[str], *, ask: bool) -> None:
    print_line("It came from these turns, which still hold its words:")
    turns = [instance.in_space("GET", "turns", id) for id in ids]
    print_table(["Id", "When", "Text"], [(turn["id"], local_time(turn["at"]), excerpt(turn["text"])) for turn in turns])
    if ask and confirm("Erase them too, and whatever else was drawn from them?"):
        for id in ids:
            instance.in_space("DELETE", "turns", id, erase=True)
        print_line("Erased them.")
    else:
        print_line("`orbitwell forget --erase ID` destroys a turn.")


def erase(
    conversation: Annotated[str | None, Option(help="The id of a conversation.", metavar="ID")] = None,
    everything: Annotated[bool, Option("--everything", help="The whole space, with its settings.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Destroy a conversation or a whole space, and all that was drawn from it. For one memory, see `forget`."""
    if everything == bool(conversation):
        raise Invalid("Give either --conversation ID or --everything.")
    what = f"the space {space!r}" if everything else f"the conversation {conversation!r} of the space {space!r}"
    if not (yes or (sys.stdin.isatty() and confirm(f"Destroy {what}? This cannot be undone.", err=True))):
        raise Invalid("Nothing was erased. To erase without being asked, add --yes.")
    with connect(data, space) as instance:
        done = instance.in_space(
            "DELETE", "everything" if everything else "turns", conversation_id=conversation, erase=True
        )
    if as_json:
        return print_json(done)
    return print_line(f"There is no turn in {what}." if done.get("turns") == 0 else f"Erased {what}.")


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


def _either(call: Callable[[str], Any]) -> Any:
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
