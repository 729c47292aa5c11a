"""Making, listing and revoking tokens."""

import sys
from typing import Annotated

from typer import Argument, Option, Typer

from orbitwell_cli.commands.options import Data, Json, connect
from orbitwell_cli.output import local_time, print_json, print_line, print_table

app = Typer(help="Make, list and revoke tokens.", no_args_is_help=True)


@app.command()
def create(
    name: Annotated[str, Argument(help="What it is for.")] = "unnamed",
    space: Annotated[str | None, Option(help="Bind it to this space.", show_default="all spaces")] = None,
    access: Annotated[str, Option(help="full, read or write.")] = "full",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    with connect(data) as instance:
        token = instance.call("POST", "tokens", name=name, space=space, access=access)
    if as_json:
        return print_json(token)
    print(f"Made the token {token['id']}. Keep it now; it cannot be shown again.", file=sys.stderr)
    return print_line(token["token"])


@app.command("list")
def list_(data: Data = None, as_json: Json = False) -> None:
    """List the tokens in force."""
    with connect(data) as instance:
        tokens = instance.call("GET", "tokens")
    if as_json:
        return print_json(tokens)
    rows = [
        (item["id"], local_time(item["created"]), item["space"] or "all", item["access"], item["name"])
        for item in tokens["items"]
    ]
    if not rows:
        return print_line("There is only the owner's token.")
    return print_table(["Id", "Made", "Space", "Access", "Name"], rows)


@app.command()
def revoke(id: Annotated[str, Argument(help="From `token list`.")], data: Data = None, as_json: Json = False) -> None:
    """Revoke a token."""
    with connect(data) as instance:
        done = instance.call("DELETE", "tokens", id)
    return print_json(done) if as_json else print_line(f"Revoked {id}.")
