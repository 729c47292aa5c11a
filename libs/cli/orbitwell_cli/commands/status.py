"""`orbitwell status`: what runs, who is connected, what was learned lately, and what waits."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from orbitwell_cli.commands.options import Data, Json, Space, connect
from orbitwell_cli.output import counted, excerpt, print_json, print_line
from orbitwell_cli.projects import tagged
from orbitwell_client.discovery import data_folder

if TYPE_CHECKING:
    from orbitwell_cli.overview import Agent, Instance, Overview, Service

_STATES = {
    "running": "Running at {url}",
    "not ready": "Answering at {url}, and not ready yet. `orbitwell doctor` says what it waits for.",
    "starting": "Starting, and not answering at {url} yet.",
    "busy": "Not answering at {url}. Another command, such as a replay, holds its data folder.",
    "stopped": "Stopped with `orbitwell stop`. Memory is off until `orbitwell start`.",
    "down": "Not running at {url}. `orbitwell start` starts it, and so does a connected agent's next prompt.",
}
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60}


def status(space: Space = "default", data: Data = None, as_json: Json = False) -> None:
    """Show what runs and where, which agents are connected, what was learned lately, and what waits for review."""
    from orbitwell_cli.overview import gather

    with connect(data, space, seconds=15) as connection:
        found = gather(connection, data_folder(data))
    if as_json:
        return print_json(msgspec.to_builtins(found))
    sections = {
        "Instance": _instance(found.instance),
        "Replicas": [line for service in found.replicated for line in _replicas(service)],
        "Data": [found.instance.data] * found.instance.local,
        "Autostart": [found.instance.autostart or "Off. `orbitwell autostart` turns it on."] * found.instance.local,
        "Agents": [line for agent in found.clients for line in _agent(agent, space)]
        or ["None is connected. Run `orbitwell connect claude-code`, or codex, or opencode."],
        "Space": [space],
        "Project": [found.project or "None. This folder is not a repository or a project's."],
        "Learned": _learned(found),
        "Waiting": _waiting(found),
        "Problems": [*found.problems, "`orbitwell doctor` gives remedies."] * bool(found.problems),
    }
    for heading, lines in sections.items():
        for index, line in enumerate(lines):
            print_line(f"{'' if index else heading:11}{line}")
    return None


def _instance(instance: "Instance") -> Iterator[str]:
    if instance.state == "down" and not instance.local:
        yield f"Not answering at {instance.url}, which this data folder does not serve. Start it where it runs."
    else:
        yield _STATES[instance.state].format(url=instance.url)
    if instance.pid:
        where = " in the background" * instance.background
        yield f"Version {instance.version}, {instance.topology} topology, process {instance.pid}{where}"
    elif instance.topology:
        yield f"It last ran in the {instance.topology} topology."


def _replicas(service: "Service") -> Iterator[str]:
    yield f"{service.name}: {sum(each.ready for each in service.replicas)} of {len(service.replicas)} ready"
    yield from (f"  {each.id}: {each.problem or 'It is catching up.'}" for each in service.replicas if not each.ready)


def _agent(agent: "Agent", space: str) -> Iterator[str]:
    keeps = ["learns" if agent.learns else "does not learn", *["records whole turns"] * agent.records]
    yield f"{agent.name}: {', '.join(keeps)}" + f", in the space {agent.space!r}" * (agent.space != space)
    if any(agent.worked.values()):
        yield "  Hooks last worked: " + ", ".join(f"{hook} {_ago(when)}" for hook, when in agent.worked.items())
    else:
        yield "  No hook has worked yet."


def _learned(found: "Overview") -> list[str]:
    if found.learned is None:
        return ["The instance could not be asked."]
    lines = [f"{tagged(excerpt(fact.text, 160), fact.project)} ({_ago(fact.since)})" for fact in found.learned]
    return [*lines, "`orbitwell facts` lists all of it, and corrects it."] if lines else ["Nothing yet."]


def _waiting(found: "Overview") -> Iterator[str]:
    waiting = found.waiting
    if waiting.proposals:
        yield f"{counted(waiting.proposals, 'proposal')}: `orbitwell review`"
    if waiting.candidates:
        yield f"{counted(waiting.candidates, 'held candidate')}: the review page of `orbitwell dashboard`"
    if waiting.hook_writes:
        yield f"{counted(waiting.hook_writes, 'turn')} that hooks keep, to be learned from once the instance answers"
    unembedded, unread = (found.indexing.unembedded, found.indexing.unread) if found.indexing else (0, 0)
    if unembedded:
        yield f"{counted(unembedded, 'text')} to be embedded, and until then found by words only"
    if unread:
        yield f"{counted(unread, 'text')} to be read for standing facts"
    if waiting.proposals is None or waiting.candidates is None:
        yield "The instance could not be asked what waits for review."
    elif not (waiting.proposals or waiting.candidates or waiting.hook_writes or unembedded or unread):
        yield "Nothing."


def _ago(when: datetime | None) -> str:
    if when is None:
        return "never"
    seconds = time.time() - when.timestamp()
    return next((f"{counted(int(seconds // n), unit)} ago" for unit, n in _UNITS.items() if seconds >= n), "just now")
