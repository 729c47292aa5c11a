"""Taking away what a running instance needs."""

import os
import signal
import sqlite3
from contextlib import closing, contextmanager

from tests.support import child_processes, eventually


@contextmanager
def broken(instance, name, how):
    """The supervisor is paused, or it would start a new one at once."""
    victim = child_processes(instance)[name]
    os.kill(instance.process.pid, signal.SIGSTOP)
    try:
        os.kill(victim, how)
        yield
    finally:
        os.kill(victim, signal.SIGCONT)
        os.kill(instance.process.pid, signal.SIGCONT)
    instance.wait_until_ready()


@contextmanager
def writes_refused_until_a_restart(instance, how):
    """No turn can be stored within the block. At its end the gateway is ended with the signal, and then all is well."""
    if instance.mode == "serve":
        with closing(sqlite3.connect(instance.data / "log" / "facts.sqlite", isolation_level=None)) as log:
            log.execute("BEGIN IMMEDIATE")
            yield
            instance.process.send_signal(how)
            instance.process.wait(60)
        instance.start()
    else:
        with broken(instance, "ingest", signal.SIGKILL):
            yield
            os.kill(child_processes(instance)["gateway"], how)
            eventually(lambda: "gateway" not in child_processes(instance))
