"""YAML as people write settings. Every scalar stays text, for the setting's own type to read."""

import re
from collections.abc import Iterator

import yaml

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import CannotStart

# Aliases can make a small file enormous, or endless.
_MOST_VALUES = 100_000


def compose(text: str, source: str) -> yaml.Node | None:
    spaced = re.sub(r"(?m)(?<=[:-])\t+|(?<!\t)\t+$", " ", text)
    # YAML forbids tabs as indentation, and editors put them in.
    spaced = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), spaced)
    try:
        root: yaml.Node | None = yaml.compose(spaced, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise CannotStart(f"{source} is not valid YAML{where}. Write one `name: value` on each line.") from None
    return root


class TreeReader:
    def __init__(self, source: str) -> None:
        self._source = source
        self._values = 0

    def entries(self, section: yaml.MappingNode) -> Iterator[tuple[str, str, yaml.Node]]:
        """Each name, in lower case and with underscores, with its place for an error message and its value."""
        seen = set()
        for key, value in section.value:
            place = f"Line {key.start_mark.line + 1} of {self._source}"
            if not isinstance(key, yaml.ScalarNode):
                raise CannotStart(f"{place} does not start with the name of a setting.")
            name = re.sub(r"[-\s]", "_", key.value.strip().lower())
            if name in seen:
                raise CannotStart(f"{place} sets `{name}` a second time. Keep one.")
            seen.add(name)
            yield name, place, value

    def read(self, node: yaml.Node | None, depth: int = 0) -> object:
        """Text, lists and dictionaries. A name without a value is left out."""
        self._values += 1
        if depth > limits.NESTING or self._values > _MOST_VALUES:
            raise CannotStart(f"{self._source} is nested deeper than {limits.NESTING} levels, or repeats itself.")
        if isinstance(node, yaml.MappingNode):
            values = {name: self.read(value, depth + 1) for name, _, value in self.entries(node)}
            return {name: value for name, value in values.items() if value is not None}
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode) and (node.style or node.value not in ("", "~", "null")):
            return node.value
        return None
