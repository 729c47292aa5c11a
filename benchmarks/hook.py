"""What the prompt hook's process adds to the server's own time, in bare interpreter starts."""

import compileall
import http.client
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from statistics import median

import orbitwell_cli
import orbitwell_client
from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from orbitwell_cli.agents.launch import this_program

_TRANSCRIPT_BYTES = 50_000_000
_ROUNDS = 40
_PROMPT = "Which foods do I have to avoid because of my coeliac disease?"
_EARLIER = "Run the tests again and fix what fails."


def measure(instance: Instance, scratch: Path) -> Figures:
    notes = json.loads((Path(__file__).parent / "first_person" / "en-1.json").read_bytes())["notes"]
    instance.space("hook").remember_all([{"text": text} for text in notes.values()])
    for package in (orbitwell_cli, orbitwell_client):  # as an installer does
        compileall.compile_dir(package.__path__[0], quiet=1)
    server = http.client.HTTPConnection("127.0.0.1", instance.port)

    def ask_server() -> None:
        body = json.dumps({"prompt": _PROMPT, "history": [_EARLIER, _EARLIER]})
        token = {"Authorization": instance.http.headers["Authorization"]}
        server.request("POST", "/api/v1/spaces/hook/ambient", body, token)
        _require_block(json.load(server.getresponse())["block"].encode())

    def run(*command: str, stdin: bytes = b"") -> bytes:
        return subprocess.run(command, env=instance.environment, input=stdin, capture_output=True, check=True).stdout

    def hook_on(name: str, records: Iterator[object]) -> Callable[[], None]:
        _write(transcript := scratch / f"{name}.jsonl", records)
        payload = json.dumps({"session_id": name, "transcript_path": str(transcript), "prompt": _PROMPT}).encode()
        command = (*this_program(), "hook", "prompt", "--data", str(instance.data), "--space", "hook")
        return lambda: _require_block(run(*command, stdin=payload))

    times = _medians(
        {
            "bare": lambda: run(sys.executable, "-c", "pass"),
            "server": ask_server,
            "a prompt every 20 tool calls": hook_on("usual", _session(20)),
            "nothing but tool calls": hook_on("tools", _session(10**9)),
        }
    )
    server.close()
    bare, own = times.pop("bare"), times.pop("server")
    figures = {"bare interpreter start, ms": 1000 * bare, "the server's own time, ms": 1000 * own}
    for name, whole in times.items():
        figures[f"prompt hook, 50 MB transcript with {name}, ms"] = 1000 * whole
        figures[f"  less the server's time, in bare starts ({name})"] = (whole - own) / bare
    return figures


def _medians(steps: dict[str, Callable[[], object]]) -> dict[str, float]:
    """They take turns, so that whatever else the machine does falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(_ROUNDS):
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            times[name].append(time.perf_counter() - started)
    return {name: median(each) for name, each in times.items()}


def _require_block(output: bytes) -> None:
    """A hook that fails is silent, and quick."""
    if b"coeliac" not in output:
        raise RuntimeError("The prompt was not reminded of its memory. Run the hook with ORBITWELL_HOOK_DEBUG=on.")


def _session(calls_per_prompt: int) -> Iterator[object]:
    """No record holds a block, so the hook searches all of the tail for one."""
    for call, lines in enumerate(cycle((3, 40, 400, 12))):
        if call % calls_per_prompt == 0:
            yield {"type": "user", "message": {"role": "user", "content": f"{_EARLIER} ({call})"}}
        use = {"type": "tool_use", "id": f"call-{call}", "name": "Bash", "input": {"command": "make test"}}
        yield {"type": "assistant", "message": {"role": "assistant", "content": [use]}}
        output = {
            "type": "tool_result",
            "tool_use_id": use["id"],
            "content": "tests/test_a.py::test_b PASSED\n" * lines,
        }
        yield {"type": "user", "message": {"role": "user", "content": [output]}}


def _write(file: Path, records: Iterator[object]) -> None:
    with file.open("wb") as output:
        while output.tell() < _TRANSCRIPT_BYTES:
            output.write(json.dumps(next(records)).encode() + b"\n")
