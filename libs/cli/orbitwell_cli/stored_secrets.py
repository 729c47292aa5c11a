"""Secrets that are already in a space's log: showing them masked, and erasing them."""

from typer import confirm

from orbitwell_cli.output import excerpt, print_line, print_table
from orbitwell_client.connection import Connection
from orbitwell_common.messages.erasing import EraseSecrets

Secret = dict[str, str]

PATIENCE_SECONDS = EraseSecrets.patience + 30


def find(instance: Connection, space: str) -> list[Secret]:
    return list(instance.call("GET", "spaces", space, "secrets")["items"])


def show(space: str, found: list[Secret]) -> None:
    print_line(f"These hold a secret or a private passage, in the log of the space {space!r}:")
    print_table(["Id", "Kind", "Text"], [(each["id"], each["kind"], excerpt(each["text"])) for each in found])


def offer(instance: Connection, space: str, found: list[Secret], *, with_memories: bool = False) -> list[Secret]:
    """Asks on the terminal. Those in memories cannot go without the others, so they are the second question."""
    memories = sum(each["kind"] == "memory" for each in found)
    question = "Erase the secrets in turns and other records? The rest of each turn stays. This cannot be undone."
    if memories < len(found) and not confirm(question, err=True):
        return []
    question = "Erase the secrets in memories? They may have been stored on purpose. This cannot be undone."
    with_memories = memories > 0 and confirm(question, default=with_memories, err=True)
    return erase(instance, space, found, with_memories=with_memories) if with_memories or memories < len(found) else []


def erase(instance: Connection, space: str, found: list[Secret], *, with_memories: bool) -> list[Secret]:
    erased = instance.call("DELETE", "spaces", space, "secrets", erase=True, with_memories=with_memories)["items"]
    print_line(f"Erased the secrets of {len(erased):,} of them. Replace any that a provider or a backup may have seen.")
    if not with_memories and (kept := [each["id"] for each in found if each["kind"] == "memory"]):
        print_line(
            f"These memories keep theirs, unless you add --with-memories to `erase --secrets`: {', '.join(kept)}"
        )
    return list(erased)
