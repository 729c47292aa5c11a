"""Files among notes that say nothing themselves: templates, and the index of Claude Code's memory files."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_importing.files import File
from orbitwell_importing.reading import Reading
from orbitwell_importing.streams import whole_text

CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_TEMPLATES = re.compile(r"(?i)[\W\d_]*(?:templates?|templater|テンプレート|模板)")
# Those of Obsidian's Templates and of Templater.
_PLACEHOLDER = re.compile(r"\{\{ ?(?:title|date|time)(?::[^{}\n]{0,80})? ?\}\}|<%[-_*+]? ?(?:await )?tp\.[^\n]*")
_SENTENCE = re.compile(r"(?m)^(?!#).*?(?:(?:\w\S* ){4}\w|[\u3040-\u9fff]{8})")
_GLANCE_CHARACTERS = 4000
_INDEX_LINE = re.compile(r"(?m)^[ \t]*[-*][ \t]*\[[^\]\n]*\]\([^)\n]*\.md\).*\n?")


def is_template(name: str, text: str) -> bool:
    """It is in a folder of templates, or has placeholders and not one sentence besides."""
    if any(map(_TEMPLATES.fullmatch, PurePosixPath(name).parts[:-1])):
        return True
    if len(text) > _GLANCE_CHARACTERS:
        return False
    rest, placeholders = _PLACEHOLDER.subn("", CODE.sub(" ", text))
    return placeholders > 0 and not _SENTENCE.search(rest)


def without_index(file: File, text: str) -> str:
    """MEMORY.md may hold notes of its own, or only a line for each of the others. Then nothing is left of it."""
    if file.pure.name != "MEMORY.md":
        return text
    rest = _INDEX_LINE.sub("", text)
    return rest if re.search(r"(?m)^[ \t]*[^#\s]", rest) else ""


def is_index(file: File) -> bool:
    with suppress(OrbitwellError):  # its import reports it
        return file.pure.name == "MEMORY.md" and not without_index(file, whole_text(file, Reading())).strip()
    return False
