"""Running a command on a terminal, and answering its questions."""

import os
import pty
import re
import subprocess
from contextlib import suppress


def converse(command, environment, answer):
    """Its exit status and all that it showed. `answer` is given what was shown since the question before."""
    (screen, terminal), shown, answered = pty.openpty(), b"", 0
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(command, env=environment | {"COLUMNS": "200"}, **streams) as process:
        os.close(terminal)
        try:
            with suppress(OSError):  # how Linux says that the other end is closed
                while piece := os.read(screen, 4096):
                    shown += piece
                    if re.search(rb"\[(y/N|Y/n)\]: $", shown[answered:]):
                        os.write(screen, b"y\n" if answer(shown[answered:].decode()) else b"n\n")
                        answered = len(shown)
        finally:
            os.close(screen)
    return process.returncode, shown.decode()
