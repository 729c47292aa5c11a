"""Watching the log."""

import json
from typing import Annotated

from typer import Option

from orbitwell_cli.commands.options import Data, Json, Space, connect
from orbitwell_cli.output import excerpt, local_time, print_json, print_line


def log(
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing events as they happen.")] = False,
    after: Annotated[int, Option(help="Start after this place in the log.")] = 0,
    observations: Annotated[bool, Option("--observations", help="Passive recalls and decisions, not facts.")] = False,
    content: Annotated[bool, Option("--content", help="Show the text of memories and queries too.")] = False,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Print a space's events, oldest first."""
    stream = "observations" if observations else "facts"
    with connect(data, space) as instance:
        while True:
            page = instance.in_space("GET", "events", stream=stream, after=after, content=content, wait=20 * follow)
            for event in page["items"]:
                if as_json:
                    print_json(event)
                else:
                    detail = (
                        json.dumps(event["data"], ensure_ascii=False) if event["data"] else " ".join(event["about"])
                    )
                    time = local_time(event["time"], "%Y-%m-%d %H:%M:%S")
                    print_line(f"{event['seq']:>7}  {time}  {event['type']:<18} {excerpt(detail)}")
            after = page["position"]
            if not page["items"] and not follow:
                return
