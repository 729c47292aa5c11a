"""Commands that copy an instance or build its projections anew. They ask one that runs, and open one that does not."""

import os
import shlex
import time
from pathlib import Path
from typing import Annotated, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from typer import Argument, Option

from orbitwell_cli.commands.instance import load
from orbitwell_cli.commands.options import Data, Json, connect
from orbitwell_cli.output import print_json, print_line
from orbitwell_client.connection import Connection
from orbitwell_client.discovery import data_folder
from orbitwell_client.errors import RequestFailed
from orbitwell_common.domain.clock import system_clock
from orbitwell_common.domain.errors import Conflict, Invalid, Malformed, Unavailable
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.rebuilding import Reindex
from orbitwell_common.runtime.disk import drafted

Wait = Annotated[bool, Option(help="On a running instance: stay until it has switched.")]

_LOOK_SECONDS, _DAY_SECONDS = 0.5, 86_400
# A gateway that is being restarted is waited for.
_SILENCE_SECONDS = 120.0


def is_running(data: Path | None) -> bool:
    from orbitwell_instance.data_folder import in_use

    return bool(os.environ.get("ORBITWELL_URL")) or in_use(data_folder(data))


def backup(
    to: Annotated[Path, Argument(help="The file to write, or a folder in which it is named by the time.")],
    keep: Annotated[int | None, Option(min=1, help="In a folder: delete all but this many of the newest.")] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Write every space, and the tokens, to one checked file. The instance may be running."""
    from orbitwell_common.log import backup as form
    from orbitwell_instance import lifetime, offline, restoring

    if keep and not to.is_dir():
        raise Invalid(f"--keep thins out a folder of backups, and {to} is not a folder.")
    file = to / form.file_name(system_clock()) if to.is_dir() else to
    if file.exists() and not form.is_backup(file):
        raise Conflict(f"{file} is there already, and is not a backup. Choose another name.")
    with drafted(file) as (draft, out):
        if is_running(data):
            with connect(data) as instance:
                out.writelines(instance.download("api", "v1", "backup"))
        else:
            lifetime.run(offline.back_up(load(data), out))
        out.flush()
        try:
            contents = restoring.check(draft)
        except Malformed:
            raise Unavailable(
                "The backup did not arrive whole, and was not kept. The instance's log may say why."
            ) from None
    if os.name == "posix":  # so that its name, too, outlasts a power failure
        os.fsync(folder := os.open(file.parent, os.O_RDONLY))
        os.close(folder)
    # An instance that has lost its log must not push out the backups that would restore it.
    if keep and contents.spaces - {INSTANCE}:
        _thin_out(file, keep)
    facts = contents.facts
    if as_json:
        return print_json({"file": str(file), "events": facts, "bytes": file.stat().st_size})
    return print_line(f"Wrote {facts:,} events to {file}. It is not encrypted, and erasing will not reach it.")


def _thin_out(newest: Path, keep: int) -> None:
    from orbitwell_common.log.backup import DATED

    earlier = sorted(set(newest.parent.glob(DATED)) - {newest}, reverse=True)
    drafts = newest.parent.glob(f".{DATED}.*.partial")
    for old in (*earlier[keep - 1 :], *(each for each in drafts if each.stat().st_mtime < time.time() - _DAY_SECONDS)):
        old.unlink()


def restore_backup(file: Path, data: Path | None, *, nats: bool, as_json: bool) -> None:
    from orbitwell_instance import lifetime, offline, restoring

    contents, settings = restoring.check(file), load(data)
    with _bars() as bars:
        bar = bars.add_task("restoring", total=contents.facts, note="")
        command, embedder = lifetime.run(
            offline.restore(settings, file, contents, lambda done: bars.update(bar, completed=done), nats=nats)
        )
    if as_json:
        return print_json({"events": contents.facts, "embedder": embedder})
    setting = "" if embedder == settings.embedder else f"Set `embedder: {embedder}`, which it was embedded with. "
    start = shlex.join(["orbitwell", command, *(("--data", str(data)) if data else ())])
    return print_line(f"Restored {contents.facts:,} events. {setting}Start it with `{start}`.")


def replay(
    only: Annotated[
        list[str] | None,
        Option(help=f"One of: {', '.join(STORES)}. May be repeated, and works while running.", metavar="SERVICE"),
    ] = None,
    wait: Wait = True,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Rebuild projections from the log: all of a stopped instance, or some beside those that a running one is using."""
    from orbitwell_instance import lifetime, offline

    if unknown := [name for name in only or () if name not in STORES]:
        raise Invalid(f"There is no projection {unknown[0]!r}. Choose from: {', '.join(STORES)}.")
    which = f"the projection of {', '.join(only)}" if only else "every projection"
    if only and is_running(data):
        with connect(data) as instance:
            state = _watch(instance, instance.call("POST", "replay", services=only), wait=wait)
        return print_json(state) if as_json else print_line(f"{'Rebuilt' if wait else 'Rebuilding'} {which}.")
    head = lifetime.run(offline.replay(load(data), only or STORES))
    return print_json({"position": head}) if as_json else print_line(f"Rebuilt {which}, up to event {head}.")


def reindex(
    model: Annotated[str, Option(help="The embedder to use from now on. Name the present one to call a reindex off.")],
    query_prefix: Annotated[str | None, Option(help='What the model wants before a query, such as "query: ".')] = None,
    passage_prefix: Annotated[str | None, Option(help="What it wants before a text that is stored.")] = None,
    wait: Wait = True,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Change the embedder. A running instance answers with the old one until the new one has embedded everything."""
    from orbitwell_instance import lifetime, offline

    prefixes = {"query_prefix": query_prefix, "passage_prefix": passage_prefix}
    if not is_running(data):
        lifetime.run(offline.reindex(load(data, embedder=model, **prefixes)))
        if as_json:
            return print_json({"embedder": model})
        return print_line(
            f"Set `embedder: {model}` and start Orbitwell. Until a text is embedded again, words still find it."
        )
    model = str(Path(model).resolve()) if Path(model).is_dir() else model
    with connect(data, seconds=Reindex.patience) as instance:
        state = _watch(instance, instance.call("POST", "reindex", model=model, **prefixes), wait=wait)
    if wait and state["embedder"] != model:
        raise Conflict(f"The reindex was called off, or replaced by another. The embedder is {state['embedder']}.")
    return print_json(state) if as_json else print_line(f"{'Switched' if wait else 'Switching'} to {model}.")


def _bars() -> Progress:
    console, note = Console(stderr=True), TextColumn("{task.fields[note]}", markup=False)
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn(), note
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def _watch(instance: Connection, state: Any, *, wait: bool) -> Any:
    """Leaving this with Ctrl-C stops nothing: the instance does the work."""
    heard, told = time.monotonic(), set[str]()
    with _bars() as bars:
        tasks = {}
        while wait and not state["done"]:
            builds = {(each["service"], each["replica"]): each["building"] for each in state["replicas"]}
            for name, build in builds.items():
                if build:
                    if name not in tasks:
                        tasks[name] = bars.add_task(name[0], note="")
                    note = f"{build['unembedded']:,} texts to embed" if build["unembedded"] else ""
                    bars.update(tasks[name], total=build["head"] or None, completed=build["position"], note=note)
            for problem in {state["problem"], *(build["problem"] for build in builds.values() if build)} - told:
                if problem:
                    told.add(problem)
                    bars.console.print(f"Waiting: {problem}", markup=False, highlight=False)
            time.sleep(_LOOK_SECONDS)
            try:
                state, heard = instance.call("GET", "rebuild"), time.monotonic()
            except RequestFailed as error:
                if error.code not in ("unreachable", "unavailable") or time.monotonic() > heard + _SILENCE_SECONDS:
                    raise
    return state
