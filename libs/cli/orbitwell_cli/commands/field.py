"""Commands for what a space learns from use."""

from typing import Annotated

from typer import Argument, Option

from orbitwell_cli.commands.memories import Id, print_hits
from orbitwell_cli.commands.options import Data, Json, Project, Space, connect
from orbitwell_cli.output import excerpt, local_time, print_json, print_line, print_table
from orbitwell_common.domain.errors import Invalid

Limit = Annotated[int, Option(help="At most this many rows.")]


def feedback(
    query: Annotated[str, Argument(help="The question that was asked.")],
    used: Annotated[list[str] | None, Option(help="The id of something that answered it. May be repeated.")] = None,
    wrong: Annotated[list[str] | None, Option(help="The id of something that did not. May be repeated.")] = None,
    undo: Annotated[list[str] | None, Option(help="The id of something whose verdict is to be taken back.")] = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Say what answered a question and what did not, so that the next recall does better."""
    if not (used or wrong or undo):
        raise Invalid("Name at least one id with --used or --wrong, or with --undo.")
    with connect(data, space) as instance:
        done = instance.in_space("POST", "feedback", query=query, used=used, wrong=wrong, undo=undo)
    return print_json(done) if as_json else print_line("Learned." if used or wrong else "Taken back.")


def why(id: Id, limit: Limit = 50, space: Space = "default", data: Data = None, as_json: Json = False) -> None:
    """Show the history of a memory or turn, and which recalls moved it."""
    with connect(data, space) as instance:
        history = instance.in_space("GET", "why", id, limit=limit)
    if as_json:
        return print_json(history)
    rows = [
        (
            local_time(each["time"]),
            each["what"].replace("_", " "),
            f"{each['mass']:.2f}" if each["mass"] else "",
            f"{each['pull']:+.3f}" if each["pull"] else "",
            ": ".join(filter(None, [each["detail"], each["query"] and f"“{excerpt(each['query'], 120)}”"])),
        )
        for each in history["items"]
    ]
    print_table(["When", "What", "Mass", "Pull", "Detail"], rows)
    left_out = history["total"] - len(rows)
    return print_line(f"{left_out} more came after the first. Raise --limit to see them.") if left_out else None


def explore(
    query: Annotated[str | None, Argument(help="Where to start. Without it, long unused memories are drawn.")] = None,
    diversity: Annotated[float, Option(help="From 0, close to the query, to 1.")] = 0.5,
    k: Annotated[int, Option("-k", "--k", help="How many hits.")] = 10,
    seed: Annotated[int | None, Option(help="The same seed gives the same walk.")] = None,
    project: Project = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Wander off from a query, or meet memories that have long been unused."""
    mode = "serendipity" if query else "dormant"
    with connect(data, space) as instance:
        found = instance.in_space(
            "POST", "explore", query=query, mode=mode, diversity=diversity, k=k, seed=seed, project=project
        )
    if as_json:
        return print_json(found)
    return print_hits(found["hits"]) if found["hits"] else print_line(f"Nothing found in the space {space!r}.")


def view(
    name: Annotated[str, Argument(help="hot-topics, connections, dormant or duplicates.")],
    limit: Limit = 10,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Look at the space as a whole."""
    with connect(data, space) as instance:
        seen = instance.in_space("GET", "views", name, limit=limit)
    if as_json:
        return print_json(seen)
    rows = [
        ("" if place else f"{row['value']:g}", item["id"], excerpt(item["text"], 120))
        for row in seen["rows"]
        for place, item in enumerate(row["items"])
    ]
    return print_table([seen["measure"].capitalize(), "Id", "Text"], rows) if rows else print_line("There are none.")


def merge(
    ids: Annotated[list[str], Argument(help="Two or more memories that say the same.")],
    keep: Annotated[str | None, Option(help="The one to stand for all. By default, the heaviest.")] = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Have one memory stand for several."""
    with connect(data, space) as instance:
        merged = instance.in_space("POST", "memories", "merge", ids=ids, keep=keep)
    if as_json:
        return print_json(merged)
    return print_line(f"Merged into {merged['id']}. `orbitwell unmerge {merged['id']}` undoes it.")


def unmerge(id: Id, space: Space = "default", data: Data = None, as_json: Json = False) -> None:
    """Undo the merges that a memory is part of."""
    with connect(data, space) as instance:
        done = instance.in_space("POST", "memories", id, "unmerge")
    return print_json(done) if as_json else print_line(f"{id} stands by itself.")


def unlearn(
    id: Annotated[str | None, Argument(help="A memory or turn.")] = None,
    everything: Annotated[bool, Option("--all", help="The whole space.")] = False,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Drop what has been learned from use. No memory is lost."""
    if bool(id) == everything:
        raise Invalid("Give an id, or --all for the whole space; one of the two.")
    with connect(data, space) as instance:
        done = instance.in_space("DELETE", "learning", *filter(None, [id]))
    return print_json(done) if as_json else print_line("Unlearned.")
