"""`orbitwell up`: the broker and one process for each service, kept running."""

import os
import signal
import sys
import threading
import time
from contextlib import ExitStack

import structlog

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.settings import Settings
from orbitwell_gateway.http.listening import listen
from orbitwell_instance import child_processes, data_folder, lifetime, wiring
from orbitwell_instance.launch_file import Launch
from orbitwell_instance.nats_server import own_broker
from orbitwell_instance.rebuilds import embedder_names, generations
from orbitwell_instance.stopping import stoppable

logger = structlog.get_logger()

_LONGEST_PAUSE = 10.0
_HEALTHY_SECONDS = 5.0


def run(settings: Settings, launch: Launch | None = None, *, unattended: bool = False) -> None:
    """`launch` is noted once the log has been found to suit it."""
    with ExitStack() as stack:
        stack.enter_context(data_folder.held(settings))
        stack.enter_context(stoppable(settings.data, "distributed", unattended=unattended))
        if data_folder.has_embedded_log(settings):
            raise CannotStart(
                f"The log in {settings.data} is an embedded one. Start it with `orbitwell serve`, or choose another "
                "--data. To move it: `orbitwell backup FILE`, then `orbitwell restore FILE --data NEW --nats`."
            )
        listen(settings).close()
        data_folder.owner_token(settings)
        if settings.embedder_url is None:
            from orbitwell_common.models.prepare import prepared

            prepared(settings.embedder, settings.model_cache, revision=settings.embedder_revision)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        watched, url = [], settings.nats_url
        if url is None:
            broker, url = stack.enter_context(own_broker(data_folder.broker_folder(settings)))
            watched.append(broker)
        lifetime.run(_check_log(settings, url))
        if launch:
            launch.write(settings.data)
        services = [_service(name, settings, url) for name in wiring.SERVICES]
        for service in services:
            service.start()
        stack.callback(child_processes.stop, services[:-1])
        stack.callback(child_processes.stop, services[-1:])
        _watch([*watched, *services], stopping)


async def _check_log(settings: Settings, url: str) -> None:
    """Find here, once, what every service would otherwise report."""
    async with wiring.nats_host(settings, url, "supervisor") as host:
        await generations.require(await embedder_names.as_logged(host))


def _service(name: str, settings: Settings, url: str) -> child_processes.Child:
    command = [sys.executable, "-P", "-m", "orbitwell_cli", "service", name, "--data", str(settings.data)]
    if name == "gateway":
        command += ["--port", str(settings.port), "--host", settings.host]
    own = {"ORBITWELL_NATS_URL": url}
    if settings.metrics_port:
        own["ORBITWELL_METRICS_PORT"] = str(settings.metrics_port + wiring.SERVICES.index(name))
    return child_processes.Child(name, command, os.environ | own)


def _watch(watched: list[child_processes.Child], stopping: threading.Event) -> None:
    """One that keeps dying young is restarted after ever longer pauses."""
    started = dict.fromkeys([child.name for child in watched], time.monotonic())
    pauses = dict.fromkeys(started, 0.0)
    due: dict[str, float] = {}
    while not stopping.is_set():
        time.sleep(0.05)
        for child in watched:
            name, now = child.name, time.monotonic()
            if (status := child.process.poll()) is None:
                continue
            if status == child_processes.EXIT_CANNOT_START:
                sys.exit(status)
            if name not in due:
                young = now - started[name] < _HEALTHY_SECONDS
                pauses[name] = min(_LONGEST_PAUSE, 2 * pauses[name] or 0.1) if young else 0.0
                due[name] = now + pauses[name]
                logger.warning("process died; restarting it", process=name, status=status)
            if now >= due[name]:
                child.start()
                started[name] = due.pop(name)
