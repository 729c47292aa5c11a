"""What to paste into each client. The page's script puts a new token in place of TOKEN."""

import shlex
from dataclasses import dataclass
from typing import Literal

TOKEN = "<new token>"


@dataclass(frozen=True)
class Client:
    """`pastes` pairs each text with the name of its label."""

    name: str
    sort: Literal["chat", "agent"]
    pastes: tuple[tuple[str, str], ...]


def clients_at(url: str, space: str) -> dict[str, Client]:
    def app(name: str, path: str, sort: Literal["chat", "agent"] = "chat") -> Client:
        return Client(name, sort, (("address", url + path), ("token", TOKEN)))

    def agent(name: str, id: str) -> Client:
        variables = f"ORBITWELL_URL={shlex.quote(url)} ORBITWELL_TOKEN={TOKEN}"
        command = shlex.join(["orbitwell", "connect", id, f"--space={space}"])
        return Client(name, "agent", (("command", f"{variables} {command}"),))

    librechat = (
        "endpoints:\n  custom:\n    - name: Orbitwell\n"
        f'      baseURL: "{url}/v1"\n      apiKey: "{TOKEN}"\n'
        '      models:\n        default: ["default"]\n        fetch: true'
    )
    proxied = f"ANTHROPIC_BASE_URL={shlex.quote(url)} ANTHROPIC_AUTH_TOKEN={TOKEN} claude"
    return {
        "open_webui": app("Open WebUI", "/v1"),
        "librechat": Client("LibreChat", "chat", (("yaml", librechat),)),
        "sillytavern": app("SillyTavern", "/v1"),
        "cherry_studio": app("Cherry Studio", ""),
        "operit": app("Operit", "/v1/chat/completions"),
        "other": app("OpenAI API", "/v1"),
        "claude_code": agent("Claude Code", "claude-code"),
        "codex": agent("Codex", "codex"),
        "opencode": agent("opencode", "opencode"),
        "claude_code_proxied": Client("Claude Code (gateway)", "agent", (("command", proxied),)),
        "mcp": app("MCP", "/mcp", "agent"),
    }
