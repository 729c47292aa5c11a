"""The tags around what Orbitwell and the clients add to a conversation."""

import re

MEMORY, HANDOFF, SAVE_CANDIDATES = "orbitwell-memory", "orbitwell-handoff", "orbitwell-save-candidates"

_ADDED = (
    "orbitwell-[a-z-]{1,30}|system-reminder|command-(?:name|message|args)|local-command-(?:stdout|stderr|caveat)"
    "|bash-(?:input|stdout|stderr)|task-notification|user-prompt-submit-hook|ide_(?:selection|opened_file)"
)
_NOT_SPEECH = ("Base directory for this skill:", "[Request interrupted by user")


def spoken(text: str) -> str:
    """The text without added elements. A tag that is never closed, or never opened, is someone's own words."""
    kept: list[str] = []
    opened: dict[str, int] = {}
    for index, piece in enumerate(re.split(f"(</?(?:{_ADDED})>)", text) if "</" in text else [text]):
        name = piece.strip("</>") if index % 2 else ""
        if name in opened and piece[1] == "/":
            start = opened[name]
            del kept[start:]
            opened = {other: at for other, at in opened.items() if at < start}
            continue
        if name and piece[1] != "/":
            opened[name] = len(kept)
        kept.append(piece)
    speech = "".join(kept).strip()
    return "" if speech.startswith(_NOT_SPEECH) else speech


def is_framed(text: str, name: str) -> bool:
    return text.startswith(f"<{name}>") and text.endswith(f"</{name}>")


def length(text: str) -> int:
    """As JavaScript counts it, and so the clients."""
    return len(text.encode("utf-16-le", "replace")) // 2


def fitted(block: str, room: int) -> str:
    """Cut the end off what a block says, and keep its closing tag."""
    if length(block) <= room:
        return block
    ending = "…\n" + block[block.rindex("</") :]
    return block.encode("utf-16-le", "replace")[: 2 * (room - len(ending))].decode("utf-16-le", "ignore") + ending
