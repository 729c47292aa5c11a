"""What Logseq adds to Markdown: `key:: value` properties, its own bookkeeping, and titles spelled as file names."""

import re
from urllib.parse import unquote

from orbitwell_importing import frontmatter
from orbitwell_importing.files import File

_PAGE_PROPERTIES = re.compile(r"\s*(?:[ \t]*(?:[-*] )?[\w.-]{1,80}::(?:[ \t].*)?(?:\n|\Z)\n?)+")
# Any other property stays in the text, where it is searched.
_FIELD = re.compile(r"(?im)^[ \t]*(?:[-*] )?(title|tags|alias|date|created)::[ \t]+(\S.*)\n?")
_BOOKKEEPING = re.compile(
    r"(?m)^[ \t]*(?:id:: [0-9a-f-]{36}|(?:collapsed|heading):: (?:true|false|\d)|(?:logseq\.|card-|query-)[\w.-]+:: .*"
    r"|:LOGBOOK:\n(?:[ \t]*(?:CLOCK:|\* State) .*\n)*[ \t]*:END:)[ \t]*(?:\n|\Z)"
)
_LABEL = re.compile(r"\[\[([^\[\]]+)\]\]|([^,，\[\]#\s][^,，\[\]#]*)")


def is_backup(file: File) -> bool:
    return bool(re.search(r"(?:^|/)logseq/(?:bak|version-files)/", file.name))


def page_name(file: File) -> str:
    """A slash is written as three underscores, and what a file system forbids as in a URL."""
    name = re.sub(r"(?<=[^_])___(?=[^_])", "/", file.pure.stem)
    return re.sub(r"(?i)%(?:2[235AEF]|3[ACEF]|5[CF]|7C)", lambda sign: unquote(sign[0]), name)


def split(body: str) -> tuple[dict[str, frontmatter.Value], str]:
    """The page's properties that are fields of a memory, and its text without those and without bookkeeping."""
    if "::" not in body and ":LOGBOOK:" not in body:
        return {}, body
    body = _BOOKKEEPING.sub("", body)
    head = found[0] if (found := _PAGE_PROPERTIES.match(body)) else ""
    entries = {name: _value(name.lower(), written.strip()) for name, written in _FIELD.findall(head)}
    return entries, _FIELD.sub("", head) + body[len(head) :]


def _value(name: str, written: str) -> frontmatter.Value:
    labels = [(linked or plain).strip() for linked, plain in _LABEL.findall(written)]
    return frontmatter.value_of(frontmatter.as_yaml(labels if name in ("tags", "alias") else written))
