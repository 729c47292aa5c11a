"""Commands that run an instance."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from orbitwell_cli.commands.options import Data
from orbitwell_client.discovery import data_folder
from orbitwell_common.messages.base import STORES

if TYPE_CHECKING:
    from orbitwell_common.settings import Settings

Port = Annotated[int | None, Option(help="The gateway's port.", show_default="7878")]
Address = Annotated[str | None, Option(help="The address to listen on.", show_default="127.0.0.1")]


def load(data: Path | None, **flags: object) -> "Settings":
    from orbitwell_common.settings import load_settings
    from orbitwell_common.telemetry import configure_logging

    settings = load_settings(data_folder(data), flags, os.environ)
    configure_logging(settings.log_level, as_json=settings.log_format == "json")
    return settings


def serve(data: Data = None, port: Port = None, host: Address = None) -> None:
    """Run everything in this process, with no broker."""
    from orbitwell_instance import embedded, lifetime, monitoring

    settings = load(data, port=port, host=host)
    lifetime.run_until_signalled(monitoring.watched(embedded.running(settings), settings))


def up(data: Data = None, port: Port = None, host: Address = None) -> None:
    """Run NATS and each service as a process of its own, and restart any that dies."""
    from orbitwell_instance import supervisor

    supervisor.run(load(data, port=port, host=host))


def service(
    name: Annotated[str, Argument(help=f"One of: {', '.join(STORES)}, gateway.")],
    data: Data = None,
    port: Port = None,
    host: Address = None,
) -> None:
    """Run one service against the broker at ORBITWELL_NATS_URL."""
    from orbitwell_instance import distributed, lifetime, monitoring

    settings = load(data, port=port, host=host)
    lifetime.run_until_signalled(monitoring.watched(distributed.running(name, settings), settings, name))
