"""A real Orbitwell in a child process, for benchmarks and tests."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from orbitwell_instance.nats_server import free_port

COMMAND = (sys.executable, "-m", "orbitwell_cli")


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("ORBITWELL_")}


def variables(settings: Mapping[str, object]) -> dict[str, str]:
    return {f"ORBITWELL_{name.upper()}": str(value) for name, value in settings.items()}


class Instance:
    def __init__(
        self, data: Path, mode: str = "serve", settings: Mapping[str, object] = {}, command: Sequence[str] = COMMAND
    ) -> None:
        self.data = data
        self.mode = mode
        self.port = free_port()
        self.command = command
        self.output = data.with_name(f"{data.name}.output")
        self.environment = clean_environment()
        # A busy machine must not turn a recall into one by words alone.
        self.configure(**{"query_embedding_seconds": 30, **settings})
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=180, trust_env=False)
        self.process: subprocess.Popen[bytes] | None = None

    def configure(self, **settings: object) -> None:
        self.environment |= variables(settings)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with self.output.open("ab") as output:
            self.process = subprocess.Popen(
                [*self.command, self.mode, "--data", str(self.data), "--port", str(self.port)],
                env=self.environment,
                cwd=self.data.parent,
                stdout=output,
                stderr=output,
            )
        self.wait_until_ready()
        self.http.headers["Authorization"] = f"Bearer {(self.data / 'token').read_text().strip()}"

    def wait_until_ready(self, seconds: float = 240) -> None:
        deadline = time.monotonic() + seconds
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if self.http.get("/readyz").status_code == 200:
                    return
            time.sleep(0.05)
        raise RuntimeError(f"Orbitwell did not become ready:\n{self.output.read_text()[-3000:]}")

    def stop(self) -> int | None:
        if self.process is None:
            return None
        self.process.terminate()
        return self.process.wait(60)

    def run(self, *arguments: str, stdin: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
        """Run another `orbitwell` command on this instance's data folder."""
        command = [*self.command, *arguments, "--data", str(self.data)]
        return subprocess.run(command, env=self.environment, input=stdin, capture_output=True, timeout=240, check=False)

    def space(self, name: str) -> "Space":
        return Space(self.http, name)


class Space:
    def __init__(self, http: httpx.Client, name: str) -> None:
        self.name = name
        self._http = http

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._http.request(method, f"/api/v1/spaces/{quote(self.name, safe='')}/{path}", **options)

    def attempt(self, method: str, path: str, /, **fields: Any) -> httpx.Response:
        return self.request(method, path, **{"json" if method in ("POST", "PATCH") else "params": fields})

    def call(self, method: str, path: str, /, **fields: Any) -> Any:
        response = self.attempt(method, path, **fields)
        if not response.is_success:
            raise RuntimeError(f"{method} {path} answered {response.status_code}: {response.text}")
        return response.json()

    def remember(self, text: str, **fields: Any) -> str:
        return str(self.call("POST", "memories", text=text, **fields)["id"])

    def remember_all(self, memories: Sequence[Mapping[str, Any]]) -> list[str]:
        batches = (memories[start : start + 500] for start in range(0, len(memories), 500))
        return [
            item["id"] for batch in batches for item in self.call("POST", "memories/batch", memories=batch)["items"]
        ]

    def record(self, conversation_id: str, turns: Sequence[Mapping[str, Any]], **fields: Any) -> list[str]:
        return [
            item["id"]
            for item in self.call("POST", "turns", conversation_id=conversation_id, turns=turns, **fields)["items"]
        ]

    def recall(self, query: str, **fields: Any) -> list[dict[str, Any]]:
        return list(self.call("POST", "recall", query=query, **{"passive": True} | fields)["hits"])

    def found(self, query: str, **fields: Any) -> list[str]:
        return [hit["id"] for hit in self.recall(query, **fields)]

    def ambient(self, prompt: str, **fields: Any) -> dict[str, Any]:
        return dict(self.call("POST", "ambient", prompt=prompt, **fields))

    def state(self) -> dict[str, Any]:
        return dict(self.call("GET", "state"))
