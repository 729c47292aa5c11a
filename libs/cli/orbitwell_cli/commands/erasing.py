"""Commands that hide and destroy."""

import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from typing import Annotated, Any

from typer import Option, confirm

from orbitwell_cli import stored_secrets
from orbitwell_cli.commands.memories import Id, either_layer
from orbitwell_cli.commands.options import Data, Json, Space, connect
from orbitwell_cli.erasure_plan import Erasure
from orbitwell_cli.output import print_json, print_line
from orbitwell_client.connection import Connection
from orbitwell_common.domain.errors import Invalid

Also = Annotated[
    list[str] | None, Option(help="Also destroy this one of those that are offered. May be repeated.", metavar="ID")
]
Yes = Annotated[bool, Option("--yes", help="Do not ask.")]
DryRun = Annotated[bool, Option("--dry-run", help="List what would go, and change nothing.")]

_NOTHING_ERASED = "Nothing was erased. To erase without being asked, add --yes."


def forget(
    id: Id,
    erase: Annotated[bool, Option("--erase", help="Destroy it for good. Turns can only be erased.")] = False,
    with_turns: Annotated[
        bool | None,
        Option(help="With --erase: also destroy the turns that it came from or that say the same.", show_default="ask"),
    ] = None,
    also: Also = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Hide a memory, or destroy it. Erasing first lists what will go, and on a terminal asks."""
    if not erase and (with_turns or also or dry_run):
        raise Invalid("--with-turns, --also and --dry-run go with --erase.")
    with connect(data, space) as instance:
        if not erase:
            done = instance.in_space("DELETE", "memories", id)
            return _report(done, f"Forgot {id}. `orbitwell restore {id}` brings it back.", as_json)
        erasure = Erasure(instance, {"id": id}, with_turns, also or [])
        if dry_run:
            return print_json(erasure.plan) if as_json else erasure.show()
        with _talking(as_json):
            erasure.show()
            if sys.stdin.isatty() and not yes:
                erasure.choose()
                _require_consent(f"what is listed, in the space {space!r}", yes=False)
        done = either_layer(lambda layer: instance.in_space("DELETE", layer, id, erase=True, **erasure.choices))
        _report(done | erasure.outcome(done), f"Erased {id}.", as_json)
        return None if as_json else erasure.show_what_stayed(done)


def erase(
    conversation: Annotated[str | None, Option(help="The id of a conversation.", metavar="ID")] = None,
    everything: Annotated[bool, Option("--everything", help="The whole space, with its settings.")] = False,
    secrets: Annotated[bool, Option("--secrets", help="The secrets in its log. The rest of a turn stays.")] = False,
    with_memories: Annotated[
        bool, Option("--with-memories", help="With --secrets: also those in memories, which may be there on purpose.")
    ] = False,
    also: Also = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Destroy a conversation, a whole space, or the secrets that it holds. For one memory, see `forget`."""
    if everything + secrets + bool(conversation) != 1:
        raise Invalid("Give one of --conversation ID, --everything and --secrets.")
    if (also and not conversation) or (with_memories and not secrets):
        raise Invalid("--also goes with --conversation, and --with-memories with --secrets.")
    manner = {"yes": yes, "dry_run": dry_run, "as_json": as_json}
    if secrets:
        with connect(data, space, stored_secrets.PATIENCE_SECONDS) as instance:
            return _erase_secrets(instance, with_memories=with_memories, **manner)
    with connect(data, space) as instance:
        if conversation:
            return _erase_conversation(instance, conversation, also or [], **manner)
        return _erase_space(instance, **manner)


def _erase_conversation(
    instance: Connection, name: str, also: list[str], *, yes: bool, dry_run: bool, as_json: bool
) -> None:
    what = f"the conversation {name!r} of the space {instance.space!r}"
    erasure = Erasure(instance, {"conversation_id": name}, None, also)
    if dry_run:
        return print_json(erasure.plan) if as_json else erasure.show()
    with _talking(as_json):
        erasure.show()
        if sys.stdin.isatty() and not yes:
            erasure.choose()
        _require_consent(what, yes=yes)
    done = instance.in_space("DELETE", "turns", conversation_id=name, erase=True, **erasure.choices)
    said = f"Erased {what}." if done["turns"] else f"There is no turn in {what}."
    _report(done | erasure.outcome(done), said, as_json)
    return None if as_json else erasure.show_what_stayed(done)


def _erase_space(instance: Connection, *, yes: bool, dry_run: bool, as_json: bool) -> None:
    what = f"the space {instance.space!r}"
    if dry_run:
        census = instance.in_space("GET", "census")
        counts = {name: census[name] for name in ("memories", "turns")}
        said = f"All of {what} would go. Memories, besides forgotten ones: {counts['memories']:,}."
        return _report(counts, f"{said} Turns: {counts['turns']:,}.", as_json)
    with _talking(as_json):
        _require_consent(what, yes=yes)
    return _report(instance.in_space("DELETE", "everything", erase=True), f"Erased {what}.", as_json)


def _erase_secrets(instance: Connection, *, with_memories: bool, yes: bool, dry_run: bool, as_json: bool) -> None:
    space = instance.space
    if not (found := stored_secrets.find(instance, space)):
        return _report({"items": []}, f"The log of the space {space!r} holds no secret.", as_json)
    with _talking(as_json):
        stored_secrets.show(space, found)
        if dry_run:
            erased = found
        elif yes:
            erased = stored_secrets.erase(instance, space, found, with_memories=with_memories)
        elif not sys.stdin.isatty() or not (
            erased := stored_secrets.offer(instance, space, found, with_memories=with_memories)
        ):
            raise Invalid(_NOTHING_ERASED)
    return print_json({"items": erased}) if as_json else None


def _require_consent(what: str, *, yes: bool) -> None:
    if not (yes or (sys.stdin.isatty() and confirm(f"Destroy {what}? This cannot be undone.", err=True))):
        raise Invalid(_NOTHING_ERASED)


def _talking(as_json: bool) -> AbstractContextManager[object]:
    """With --json, standard output holds the one object and nothing else."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


def _report(reply: dict[str, Any], words: str, as_json: bool) -> None:
    return print_json(reply) if as_json else print_line(words)
