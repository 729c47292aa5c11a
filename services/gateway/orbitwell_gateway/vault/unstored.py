"""What only a file holds: its private passages and YAML comments. They are never stored, and outlast a rewriting."""

import re
from itertools import pairwise

from orbitwell_common.domain.errors import Malformed, OrbitwellError
from orbitwell_common.text.secrets import find, without_private
from orbitwell_importing import frontmatter

_BEFORE_A_KEY = re.compile(r"^(?=[^\s#-][^\n:：]{0,200}[:：])", re.MULTILINE)
_COMMENT = re.compile(r"(?:^|(?<=[ \t]))#.*", re.MULTILINE)
_OPENING = re.compile("<private", re.IGNORECASE)


def passages(text: str) -> list[str]:
    """The private ones, with their tags."""
    if without_private(text) == text:
        return []
    openings = ((_OPENING.search(text, start, end), end) for start, end in find(text))
    return [text[opening.start() : end].strip() for opening, end in openings if opening]


def public(note: str) -> str:
    """The note as it may be stored."""
    if without_private(note) == note:
        return note
    head, body = frontmatter.split(note)
    if not without_private(f"{head}.").endswith("."):
        raise Malformed("A <private> in its frontmatter is never closed. Close it before the line of ---.")
    return f"---\n{without_private(head)}---\n{without_private(body)}"


def carried_over(old: str, new: str) -> str:
    """`new` with what only `old` holds. That stays in its place unless the key or the text around it has changed."""
    (old_head, old_body), (new_head, new_body) = frontmatter.split(old), frontmatter.split(new)
    head, displaced = _head(old_head, new_head)
    if (own := passages(old_body)) and without_private(old_body).strip() == without_private(new_body).strip():
        new_body = old_body
    present = set(passages(new_body))
    # The frontmatter's go first, since only the body's last may be unclosed.
    if moved := [translator for translator in (*displaced, *own) if translator not in present]:
        new_body = "\n\n".join([new_body.rstrip(), *moved]) + "\n"
    return f"---\n{head}---\n{new_body}"


def _head(old: str, new: str) -> tuple[str, list[str]]:
    """The new frontmatter, and the private passages that have no place in it."""
    if "#" not in old and not passages(old):
        return new, []
    entries = {next(iter(_values(entry)), entry): entry for entry in _entries(new)}
    stated, comments = _values(without_private(new)), list[str]()
    for entry in _entries(old):
        values = _values(bare := without_private(entry))
        if len(values) == 1 and values.items() <= stated.items():
            entries[next(iter(values))] = entry
        elif _values(_COMMENT.sub("", bare)) == values:
            comments += _COMMENT.findall(bare)
    head = "".join([*entries.values(), *(f"{comment}\n" for comment in comments)])
    kept = set(passages(head))
    return head, [translator for translator in passages(old) if translator not in kept]


def _entries(head: str) -> list[str]:
    """Each key with its value and the comments after it. What looks like a key in a private passage is none."""
    hidden = {at for start, end in find(head) for at in range(start + 1, end)}
    cuts = [0, *(key.start() for key in _BEFORE_A_KEY.finditer(head) if key.start() not in hidden), len(head)]
    return [head[start:end] for start, end in pairwise(cuts) if start < end]


def _values(entries: str) -> dict[str, object]:
    try:
        return {name: value.plain for name, value in frontmatter.read(entries).items()}
    except OrbitwellError:  # such as an alias, apart from its anchor
        return {}
