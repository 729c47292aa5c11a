"""The life of a hook's process. Whatever happens, it ends with status 0 by its deadline."""

import json
import os

from orbitwell_client.hooks import handlers, notes
from orbitwell_client.hooks.deadline import within
from orbitwell_client.hooks.options import HookFailed, Options, explained

_HANDLERS = {"prompt": handlers.prompt, "start": handlers.start, "stop": handlers.stop}
_EVENTS = {"prompt": "UserPromptSubmit", "start": "SessionStart"}
_PAYLOAD_BYTES = 64 << 20


def run(arguments: list[str]) -> None:
    try:
        options = Options(arguments)
        if not options.disabled:
            _report(options, within(options.seconds, lambda: _handle(options)))
    finally:
        # Past the deadline the worker is still blocked, and a closed stdout or a full disk has no one to be told to.
        os._exit(0)


def _handle(options: Options) -> str | None:
    try:
        with open(0, "rb", closefd=False) as stdin:
            raw = stdin.read(_PAYLOAD_BYTES)
        payload = json.loads(raw.decode(json.detect_encoding(raw), "replace"), strict=False)
    except (OSError, ValueError, RecursionError):
        payload = None
    if options.problem:
        raise HookFailed("bad_setting", options.problem)
    if not isinstance(payload, dict):
        raise HookFailed("bad_input", "Standard input was not a JSON object.")
    return _HANDLERS[options.hook](options, payload)


def _report(options: Options, outcome: str | Exception | None) -> None:
    if outcome is None:
        summary = "had nothing to ask"
    elif isinstance(outcome, str):
        if outcome and options.client == "codex":
            envelope = {"hookSpecificOutput": {"hookEventName": _EVENTS[options.hook], "additionalContext": outcome}}
            _print(1, json.dumps(envelope))
        elif outcome:
            _print(1, outcome)
        notes.note_success(options.data, options.client, options.hook)
        summary = f"added {len(outcome)} characters"
    else:
        code, summary = explained(outcome)
        notes.note_failure(options.data, options.client, options.hook, code, summary)
    if options.debug:
        _print(2, f"orbitwell hook {options.hook}: {summary}")


def _print(descriptor: int, line: str) -> None:
    """In UTF-8, whatever the locale."""
    with open(descriptor, "wb", closefd=False) as output:
        output.write(line.encode(errors="replace") + b"\n")
