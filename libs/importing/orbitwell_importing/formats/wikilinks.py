"""Links between notes, and the note that each means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

from orbitwell_importing import values
from orbitwell_importing.files import File
from orbitwell_importing.items import LinkItem

_WIKILINK = re.compile(r"(?<!!)\[\[([^\[\]|#\\\n]{1,300})[^\[\]\n]{0,300}\]\]")
_MARKDOWN_LINK = re.compile(r"\]\(<?([^():<>#\n]{1,300}\.md)(?:#[^()\n]{0,300})?>?\)")


def key_of(file: File) -> str:
    return f"file {file.name}"


def unlinked(text: str) -> str:
    """With each wikilink as the words that it shows."""
    return re.sub(r"\[\[(?:[^\[\]|\n]{0,300}\|)?([^\[\]\n]{1,300})\]\]", r"\1", text)


class Links:
    """A link may use a title or an alias, so none is followed until every note has been read."""

    def __init__(self, files: Sequence[File]) -> None:
        self._by_stem: defaultdict[str, list[File]] = defaultdict(list)
        self._by_name: defaultdict[str, list[File]] = defaultdict(list)
        self._written: list[tuple[File, list[str]]] = []
        for file in files:
            self._by_stem[values.plain(file.pure.stem)].append(file)

    def add(self, file: File, names: Iterable[str], prose: str) -> None:
        for name in set(map(values.plain, names)):
            self._by_name[name].append(file)
        self._written.append((file, [*_WIKILINK.findall(prose), *map(unquote, _MARKDOWN_LINK.findall(prose))]))

    def items(self) -> Iterator[LinkItem]:
        for file, targets in self._written:
            for target in dict.fromkeys(filter(None, (self._find(target, file) for target in targets))):
                yield LinkItem(file.name, key_of(file), target, optional=True)

    def _find(self, target: str, source: File) -> str | None:
        """Of notes that share a name, it is the one in the folder that the link names, or else the nearest."""
        name = values.plain(target).removesuffix(".md")
        folder, _, stem = name.rpartition("/")
        ending = f"/{folder.lstrip('./')}".rstrip("/")

        def distance(file: File) -> tuple[bool, bool, int]:
            home = file.pure.parent
            return not values.plain(f"/{home}").endswith(ending), home != source.pure.parent, len(home.parts)

        # In Logseq, a slash is part of a page's name.
        some = self._by_stem.get(name) or self._by_name.get(name) or self._by_stem.get(stem)
        return key_of(min(some, key=distance)) if some else None
