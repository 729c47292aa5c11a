"""Commands for what carries over from one window to the next."""

from typing import Annotated

from typer import Argument, Option

from orbitwell_cli.commands.options import Data, Json, Project, Space, connect
from orbitwell_cli.commands.spaces import zone_of
from orbitwell_cli.output import excerpt, local_time, print_json, print_line, print_table, space_time
from orbitwell_common.domain.errors import Invalid

Tokens = Annotated[int | None, Option(help="The budget.")]


def handoff(
    max_tokens: Tokens = None,
    project: Project = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Print what a new window should know."""
    with connect(data, space) as instance:
        reply = instance.in_space("GET", "handoff", max_tokens=max_tokens, project=project)
    return print_json(reply) if as_json else print_line(reply["text"] or "There is nothing to hand off yet.")


def flash(
    max_tokens: Tokens = None,
    project: Project = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Print the index of keywords: what there is to ask for."""
    with connect(data, space) as instance:
        reply = instance.in_space("GET", "flash", max_tokens=max_tokens, project=project)
    return print_json(reply) if as_json else print_line(reply["text"] or "There is nothing to index yet.")


def job(
    name: Annotated[
        str | None, Argument(help="reflect, impression, portraits, word or dream. Without it, list the jobs.")
    ] = None,
    date: Annotated[str | None, Option(help="The day to reflect on.", show_default="yesterday")] = None,
    without_model: Annotated[bool, Option("--without-model", help="Work by extraction.")] = False,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Run a nightly job now."""
    with connect(data, space) as instance:
        if name is None:
            states = [
                *instance.in_space("GET", "jobs")["items"],
                *instance.in_space("GET", "dreams", limit=1)["nights"],
            ]
        else:
            path = ["dreams"] if name == "dream" else ["jobs", name]
            states = [instance.in_space("POST", *path, date=date, without_model=without_model)]
    if as_json:
        return print_json(states[0] if name else {"items": states})
    rows = [
        (each["name"], each["about"], each["stage"], local_time(each["time"]), each["outcome"] or "") for each in states
    ]
    return print_table(["Job", "About", "Stage", "When", "Outcome"], rows) if rows else print_line("No job is planned.")


def review(
    confirm: Annotated[list[str] | None, Option(help="Remember this proposal. May be repeated.")] = None,
    reject: Annotated[list[str] | None, Option(help="Turn this one down. May be repeated.")] = None,
    reopen: Annotated[list[str] | None, Option(help="Take this one's rejection back. May be repeated.")] = None,
    rejected: Annotated[bool, Option("--rejected", help="List the rejected ones instead.")] = False,
    text: Annotated[str | None, Option(help="With one --confirm, remember it in these words.")] = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """List the memories that daily reflection proposes, and decide on them."""
    if text and len(confirm or ()) != 1:
        raise Invalid("--text goes with exactly one --confirm.")
    with connect(data, space) as instance:
        for id in reopen or ():
            instance.in_space("POST", "proposals", id, "reopen")
        for id in confirm or ():
            instance.in_space("POST", "proposals", id, "confirm", text=text)
        for id in reject or ():
            instance.in_space("POST", "proposals", id, "reject")
        found = instance.in_space("GET", "proposals", status="rejected" if rejected else "pending", limit=500)
    if as_json:
        return print_json(found)
    rows = [
        (
            each["id"],
            each["day"],
            excerpt(each["text"]) + "".join(f"\n{link['type']} {link['target']}" for link in each["links"]),
        )
        for each in found["items"]
    ]
    nothing = "Nothing has been rejected." if rejected else "Nothing waits for review."
    print_table(["Id", "Day", "Proposal"], rows) if rows else print_line(nothing)
    for each in () if rejected else found["left_out"]:
        print_line(f"{each['count']} more for {each['day']}: `orbitwell job reflect --date {each['day']}`")
    return None


def remind(
    title: Annotated[
        str | None, Argument(help="What to be reminded of. Without it, list the active reminders.")
    ] = None,
    at: Annotated[str | None, Option(help="When it is first due, in ISO 8601.")] = None,
    repeat: Annotated[
        str | None, Option(help="once, daily, morning_evening or every_n_rounds.", show_default="once")
    ] = None,
    when: Annotated[str | None, Option(help="Whenever a prompt has these words.")] = None,
    done: Annotated[str | None, Option(help="The id of a reminder that is done.")] = None,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Have a chat remind you of something."""
    with connect(data, space) as instance:
        if title:
            rule = repeat or ("every_n_rounds" if when else "once")
            instance.in_space("POST", "reminders", title=title, next_due_at=at, repeat_rule=rule, trigger=when)
        if done:
            instance.in_space("PATCH", "reminders", done, status="done")
        active = instance.in_space("GET", "reminders", limit=500)
        if as_json:
            return print_json(active)
        zone = zone_of(instance)
    rows = [
        (
            each["id"],
            each["trigger"] or (space_time(each["next_due_at"], zone) if each["next_due_at"] else "now"),
            each["repeat_rule"],
            each["title"],
        )
        for each in active["items"]
    ]
    return (
        print_table(["Id", "Due", "Repeats", "Reminder"], rows) if rows else print_line("There is no active reminder.")
    )
