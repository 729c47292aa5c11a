"""The one tool that reads files. It runs in the bridge, so the files are the caller's own and never the server's."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from orbitwell_client.connection import Connection
from orbitwell_client.hooks import transcript
from orbitwell_common import limits
from orbitwell_common.errors import Invalid, Malformed, NotFound, OrbitwellError, TooLarge
from orbitwell_common.ids import derived_id
from orbitwell_common.text.decoding import decode_text
from orbitwell_gateway.mcp.tool import Signature
from orbitwell_importing.building import PART_CHARACTERS, chunks

_FILES, _FILE_BYTES = 2000, 64 << 20
# Of four bytes each at the most, so that a batch stays within its limit.
_BATCH_CHARACTERS = 1_000_000


class Ingest(Signature, frozen=True):
    """Load a local file or folder into memory: text in chunks, and a coding agent's .jsonl transcript as turns. Call
    it only for a path that the user has named. Loading it again adds nothing twice."""

    effect = "adds"

    path: Annotated[str, Meta(pattern=r"^[^\0]+$")]
    source: str = "file"
    recursive: bool = False
    pattern: str = "*.md,*.txt"
    chunk_size: Annotated[int, Meta(ge=100, le=PART_CHARACTERS)] = 2000
    include_tool_results: bool = False

    def load(self, instance: Connection) -> dict[str, object]:
        """A file that cannot be read is named with the cause, and the others are loaded."""
        written: list[dict[str, Any]] = []
        files, skipped = self._files(), {}
        for file in files:
            name = str(file).encode(errors="replace").decode()
            try:
                if file.stat().st_size > _FILE_BYTES:
                    raise TooLarge(f"It is over the limit of {_FILE_BYTES >> 20} MiB.")
                written += (self._turns if file.suffix.lower() == ".jsonl" else self._text)(instance, file, name)
            except (OrbitwellError, OSError) as error:
                skipped[name] = error.strerror if isinstance(error, OSError) else str(error)
        duplicates = sum(item["duplicate"] for item in written)
        return {
            "files": len(files) - len(skipped),
            "stored": len(written) - duplicates,
            "duplicates": duplicates,
            "skipped": skipped,
        }

    def _files(self) -> list[Path]:
        """Hidden files and folders are left out, and links to folders are not followed."""
        root = Path(os.path.expanduser(self.path)).absolute()  # noqa: PTH111  (Path's own raises for an unknown user)
        if os.path.isfile(root):  # noqa: PTH113  (and this, for a name that is too long)
            return [root]
        patterns, found = [pattern.strip().lower() for pattern in self.pattern.split(",")], []
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in folders if self.recursive and not name.startswith(".")]
            matching = (name for name in names if any(fnmatch(name.lower(), pattern) for pattern in patterns))
            found += [file for name in matching if not name.startswith(".") and (file := Path(folder, name)).is_file()]
            if len(found) > _FILES:
                raise Invalid(f"More than {_FILES:,} files match, which is the limit. Name a smaller folder.")
        if not found:
            raise NotFound(f"{root} is not a file, nor a folder with files that match {self.pattern}.")
        return sorted(found)

    def _text(self, instance: Connection, file: Path, name: str) -> Iterator[dict[str, Any]]:
        shared = {"ref": name[-1024:], "title": Path(name).stem[:512], "source": self.source}
        memories = [shared | {"text": text} for text in chunks(decode_text(file.read_bytes(), name), self.chunk_size)]
        for batch in _batches(memories):
            yield from instance.in_space("POST", "memories", "batch", memories=batch)["items"]

    def _turns(self, instance: Connection, file: Path, name: str) -> Iterator[dict[str, Any]]:
        turns = []
        for record in reversed(list(transcript.records(transcript.read_tail(str(file), _FILE_BYTES)))):
            output = transcript.tool_output(record) if self.include_tool_results else None
            turns += [
                {"role": message.role, "speaker": speaker, "text": text, "at": message.at}
                for message, speaker in ((transcript.speech(record), None), (output, "tool"))
                if message
                for text in chunks(message.text.encode(errors="replace").decode(), PART_CHARACTERS)
            ]
        if not turns:
            raise Malformed("It holds no message of a Claude Code or Codex transcript.")
        for turn in turns:  # not by position, which `include_tool_results` changes
            turn["ref"] = derived_id(turn["role"], turn["at"], turn["text"])
        for batch in _batches(turns):
            yield from instance.in_space("POST", "turns", conversation_id=name[-256:], turns=batch, source=self.source)[
                "items"
            ]


def _batches(items: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    characters = 0
    for item in items:
        batch.append(item)
        characters += len(item["text"])
        if len(batch) == limits.BATCH_ITEMS // 5 or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
