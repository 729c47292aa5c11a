"""Options that several commands share."""

from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Annotated

from typer import Option

from orbitwell_client.connection import PATIENCE_SECONDS, Connection
from orbitwell_client.discovery import data_folder, find_token, find_url
from orbitwell_common.domain.limits import check_space

Data = Annotated[
    Path | None, Option(help="The instance's data folder.", show_default="your user data folder", metavar="DIR")
]
Space = Annotated[str, Option(envvar="ORBITWELL_SPACE", help="Whose memory.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def connect(
    data: Path | None, space: str = "default", seconds: float = PATIENCE_SECONDS
) -> AbstractContextManager[Connection]:
    check_space(space)
    folder = data_folder(data)
    return closing(Connection(find_url(folder), find_token(folder), space, seconds))
