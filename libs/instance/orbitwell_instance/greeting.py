"""Telling whoever started the instance how to open its dashboard."""

import sys

import structlog

from orbitwell_common.runtime.host import Host


async def greet(host: Host, url: str) -> None:
    """The link is a secret, so it goes to a terminal and never to a file or a pipe, which is someone's log."""
    from orbitwell_gateway.auth.links import LIFETIME, Links

    logger = structlog.get_logger()
    logger.info("Orbitwell is running", url=url, data=str(host.settings.data))
    if sys.stdout.isatty():
        link, minutes = await Links(host).make(url, local=True), LIFETIME.seconds // 60
        print(f"\n  Dashboard: {link}\n  It works once, on this machine, for {minutes} minutes.\n", flush=True)
    else:
        logger.info("`orbitwell dashboard` prints a one-time link to the dashboard", url=f"{url}/dashboard/")
