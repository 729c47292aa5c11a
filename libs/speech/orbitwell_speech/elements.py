"""The elements that clients add to a message, such as `<system-reminder>`."""

import re
from collections.abc import Iterable

_NAMES = (
    "orbitwell-[a-z-]{1,30}"
    # Claude Code
    "|system-reminder|command-(?:name|message|args)|local-command-(?:stdout|stderr|caveat)|bash-(?:input|stdout|stderr)"
    "|task-notification|user-prompt-submit-hook|ide_(?:selection|opened_file|diagnostics)|teammate-message"
    "|cross-session-message|persisted-output"
    # Codex
    "|environment_context|user_instructions|turn_aborted|user_shell_command|subagent_notification"
    # Cline and Roo Code; Cursor
    "|environment_details|system_reminder|attached_files|open_and_recently_viewed_files"
    # LobeChat; AnythingLLM; OpenClaw; Operit
    "|knowledge_base_qa_info|attached_documents|active_memory_plugin|attachment|workspace_attachment|proxy_sender"
)
_TAG = rf"(?ia)<(/?)({_NAMES})(?=[\s/>])([^<>]{{0,2000}}+)>"


class Wrapper:
    """`content` is None for a tag that closes itself."""

    __slots__ = ("attributes", "content", "end", "name", "start")

    def __init__(self, name: str, attributes: str, content: str | None, start: int, end: int) -> None:
        self.name, self.attributes, self.content, self.start, self.end = name, attributes, content, start, end


def wrappers(text: str) -> list[Wrapper]:
    """The outermost, in order. A tag that is never closed, or never opened, is someone's own words."""
    if "</" not in text and "/>" not in text:
        return []
    found: list[tuple[re.Match[str], re.Match[str]]] = []
    opened: dict[str, re.Match[str]] = {}
    for tag in re.finditer(_TAG, text):
        name = tag[2].lower()
        if tag[3].endswith("/"):
            found.append((tag, tag))
        elif not tag[1]:
            # Of two openings one is a mention: the first, unless only that has a line to itself.
            if name not in opened or _has_own_line(tag) or not _has_own_line(opened[name]):
                opened.pop(name, None)
                opened[name] = tag
        elif name in opened and not (text.startswith("`", tag.end()) and _has_own_line(opened[name])):
            while (inner := opened.popitem())[0] != name:
                pass
            while found and found[-1][0].start() > inner[1].start():
                found.pop()
            found.append((inner[1], tag))
    return [
        Wrapper(a[2].lower(), a[3], None if a is b else text[a.end() : b.start()], a.start(), b.end()) for a, b in found
    ]


def _has_own_line(tag: re.Match[str]) -> bool:
    start, text = tag.start(), tag.string
    return (start == 0 or text[start - 1] == "\n") and text.startswith(("\n", "\r"), tag.end())


def added(text: str) -> list[Wrapper]:
    """The wrappers but for those that a person has quoted: as code, or as a part of other markup.

    Orbitwell's own go wherever they stand, since they hold memories, which may be erased later.
    """
    found: list[Wrapper] = []
    in_fence: list[Wrapper] | None = None
    position = 0
    for wrapper in [*wrappers(text), None]:
        before = text[position : wrapper.start if wrapper else None] if position or wrapper else ""
        fences = len(re.findall(r"(?m)^ {0,3}```", before)) if "```" in before else 0
        if fences:
            in_fence = [] if (in_fence is None) == (fences % 2 == 1) else None
        if wrapper is None:
            break
        position = wrapper.end
        if wrapper.name.startswith("orbitwell-"):
            found.append(wrapper)
        elif not _is_quoted(wrapper, before, text):
            (found if in_fence is None else in_fence).append(wrapper)
    # A fence that is never closed holds nothing.
    return sorted([*found, *(in_fence or ())], key=lambda each: each.start)


def _is_quoted(wrapper: Wrapper, before: str, text: str) -> bool:
    if before.endswith("`") and text.startswith("`", wrapper.end):
        return True
    if wrapper.name != "attachment":
        return False
    # Mail and many other formats have an element of this name.
    tag = re.search(r"<(/?)[A-Za-z][^<>]*>\Z", before.rstrip()[-200:])
    after = text[wrapper.end : wrapper.end + 80].lstrip()
    nested = after.startswith("</") or (tag and (not tag[1] or re.match("<(?!attachment)", after)))
    return bool(nested) or not wrapper.attributes.strip(" /")


def without(text: str, some: Iterable[Wrapper]) -> str:
    kept, position = [], 0
    for wrapper in some:
        kept.append(text[position : wrapper.start])
        position = wrapper.end
    return "".join([*kept, text[position:]]).strip() if kept else text
