"""Opening the dashboard, and giving it something to show."""

import sys
import webbrowser
from typing import Annotated
from urllib.parse import urlencode

from typer import Option

from orbitwell_cli.commands.options import Data, Json, connect
from orbitwell_cli.output import print_json, print_line
from orbitwell_client.connection import Connection

Open = Annotated[bool, Option("--open", help="Open the link in your browser.")]


def dashboard(
    space: Annotated[str | None, Option(envvar="ORBITWELL_SPACE", help="The space to show first.")] = None,
    data: Data = None,
    open_it: Open = False,
    as_json: Json = False,
) -> None:
    """Print a link that logs a browser in to the dashboard. It works once, for 15 minutes."""
    with connect(data, space or "default") as instance:
        link = _link(instance, space, open_it)
    return print_json({"url": link}) if as_json else print_line(link)


def demo(
    space: Annotated[str, Option(help="An empty space to fill.")] = "demo",
    data: Data = None,
    open_it: Open = False,
    as_json: Json = False,
) -> None:
    """Fill a space of the running instance with an invented life, to try every page of the dashboard on."""
    from orbitwell_cli.demo.filling import fill

    with connect(data, space) as instance:
        fill(instance, lambda step: print(step, file=sys.stderr, flush=True))
        state, link = instance.in_space("GET", "state"), _link(instance, space, open_it)
    if as_json:
        return print_json({"space": space, "memories": state["memories"], "turns": state["turns"], "url": link})
    return print_line(
        f"The space {space!r} has {state['memories']} memories and {state['turns']} turns. See it at\n{link}"
    )


def _link(instance: Connection, space: str | None, open_it: bool) -> str:
    link: str = instance.send("POST", ["auth", "link"])["url"]
    if space:
        link = link.replace("#", f"?{urlencode({'space': space})}#")
    if open_it and not webbrowser.open(link):
        print("No browser could be opened here.", file=sys.stderr)
    return link
