"""What `orbitwell status` finds out. The data folder and the clients' files answer even when the instance does not."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from orbitwell_cli import background
from orbitwell_cli.agents.clients import CLIENTS, Client
from orbitwell_cli.agents.hook_checks import last_success, recent_failures, waiting_turns
from orbitwell_cli.agents.instance_checks import START_IT
from orbitwell_cli.agents.launch import hook_arguments
from orbitwell_cli.autostart.services import installed_service
from orbitwell_cli.projects import of_session
from orbitwell_client.connection import Connection
from orbitwell_client.errors import RequestFailed
from orbitwell_client.hooks.options import HOOKS, Options
from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.messages.indexing import Indexing
from orbitwell_instance import data_folder, launch_file, stopping

_LATELY = 5

State = Literal["running", "not ready", "starting", "busy", "stopped", "down"]


class Instance(Struct, kw_only=True):
    """It is `stopped` after `orbitwell stop`, and `busy` while another command holds its folder.

    The topology, the version and the process are known only of a `local` one.
    """

    state: State
    url: str
    data: str
    local: bool
    topology: str | None = None
    version: str | None = None
    pid: int | None = None
    background: bool = False
    autostart: str | None = None
    """The service's file."""


class Agent(Struct, kw_only=True):
    name: str
    space: str
    learns: bool
    records: bool
    worked: dict[str, datetime | None]
    """When each hook last did."""


class Learned(Struct):
    id: str
    text: str
    sort: str
    since: datetime
    project: str | None = None


class Waiting(Struct):
    """None is what the instance could not be asked."""

    proposals: int | None = None
    candidates: int | None = None
    hook_writes: int = 0


class Replica(Struct):
    id: str
    ready: bool
    problem: str | None = None


class Service(Struct):
    name: str
    replicas: list[Replica]


class Overview(Struct, kw_only=True):
    instance: Instance
    space: str
    project: str | None
    clients: list[Agent] = []
    learned: list[Learned] | None = None
    waiting: Waiting = msgspec.field(default_factory=Waiting)
    indexing: Indexing | None = None
    replicated: list[Service] = []
    """The services that have several replicas. One that has died is listed for two minutes more."""
    problems: list[str] = []


def gather(connection: Connection, folder: Path) -> Overview:
    problems: list[str] = []
    found = Overview(instance=_instance(connection, folder, problems), space=connection.space, project=of_session())
    folders = {str(folder)}
    for kind in CLIENTS.values():
        try:
            for agent, data in _agent(kind()):
                found.clients.append(agent)
                folders.add(data)
        except (OrbitwellError, OSError) as error:
            problems.append(str(error))
    found.waiting.hook_writes = sum(len(waiting_turns(data)) for data in folders)
    failures = (each for data in sorted(folders) for each in recent_failures(data) if each.status == "problem")
    # Whether the instance is down is told apart, as it is now.
    problems += [each.detail for each in failures if each.remedy != START_IT]
    if found.instance.state == "running":
        _ask(connection, found, problems)
    if found.instance.state in ("running", "not ready"):
        with suppress(RequestFailed):  # only the owner may ask
            services = msgspec.convert(connection.call("GET", "system")["services"], list[Service])
            found.replicated = [service for service in services if len(service.replicas) > 1]
    found.problems = list(dict.fromkeys(problems))
    return found


def _instance(connection: Connection, folder: Path, problems: list[str]) -> Instance:
    scheme, _, address = connection.url.partition("://")
    url = f"{scheme}://{address.rpartition('@')[2]}"  # without a proxy's password
    found = Instance(state="down", url=url, data=str(folder), local=background.is_local(folder))
    with suppress(RequestFailed):
        if isinstance(ready := connection.send("GET", ["readyz"], also=503).get("ready"), bool):
            found.state = "running" if ready else "not ready"
    if not found.local:
        return found
    holder = data_folder.holder(folder)
    if found.state == "down" and data_folder.in_use(folder):
        found.state = "starting" if holder else "busy"
    elif found.state == "down" and stopping.is_stopped(folder):
        found.state = "stopped"
    if holder:
        found.topology, found.version, found.pid = holder.topology, holder.version, holder.pid
        found.background = holder.unattended
        if holder.version != (installed := version("orbitwell")):
            problems.append(f"Version {installed} is installed. Run `orbitwell stop` and `orbitwell start` to use it.")
    try:
        found.autostart = str(service.file) if (service := installed_service(folder)) else None
        if (launch := launch_file.read(folder)) and not holder:
            found.topology = launch.topology
            launch_file.environment_for(launch, folder, os.environ)  # raises what would keep it from starting
    except OrbitwellError as error:
        problems.append(str(error))
    return found


def _agent(client: Client) -> Iterator[tuple[Agent, str]]:
    """With the folder in which its hooks leave their notes."""
    for words in client.registered()[:1]:
        options = Options(hook_arguments(words))
        times = {hook: last_success(options.data, client.name, hook) for hook in HOOKS}
        worked = {hook: datetime.fromtimestamp(time, UTC) if time else None for hook, time in times.items()}
        agent = Agent(
            name=client.name, space=options.space, learns=options.learn, records=options.record, worked=worked
        )
        yield agent, options.data


def _ask(connection: Connection, found: Overview, problems: list[str]) -> None:
    """A token may be refused one of these and not the others."""

    def page(path: str, **fields: object) -> dict[str, Any]:
        try:
            return dict(connection.in_space("GET", path, **fields))
        except RequestFailed as error:
            problems.append(str(error))
            return {}

    found.learned = msgspec.convert(page("facts", order="newest", limit=_LATELY).get("items"), list[Learned] | None)
    found.waiting.proposals = page("proposals", status="pending", limit=1).get("total")
    found.waiting.candidates = page("candidates", decision="pending", limit=1).get("total")
    found.indexing = backlog = msgspec.convert(page("indexing") or None, Indexing | None)
    if backlog and backlog.problem:
        problems.append(f"The embedder is not getting on: {backlog.problem}")
