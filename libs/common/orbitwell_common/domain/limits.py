"""What one request may hold. Past a limit nothing is written."""

from collections.abc import Mapping, Sized

from orbitwell_common.domain.errors import Invalid, TooLarge

TEXT_BYTES = 256 * 1024
METADATA_BYTES = 64 * 1024
BATCH_ITEMS = 1000
BATCH_PARTS = 3000
"""Memories, links and comments together: each is an event that every service folds."""
BODY_BYTES = 8 * 1024 * 1024
CHAT_BYTES = 32 * 1024 * 1024
NESTING = 64
HITS = 100
PAGE = 500
ANCHORS = 12
TAGS = 64
SPACE_NAME = 128


def check_text(text: str) -> None:
    if not text.strip():
        raise Invalid("`text` is empty")
    if (size := len(text.encode())) > TEXT_BYTES:
        raise TooLarge(f"`text` is {size:,} bytes and the limit is {TEXT_BYTES // 1024} KiB; send it in parts")


def check_metadata(metadata: Mapping[str, str], field: str = "metadata") -> None:
    if sum(len(name.encode()) + len(value.encode()) for name, value in metadata.items()) > METADATA_BYTES:
        raise TooLarge(f"`{field}` is over the limit of {METADATA_BYTES // 1024} KiB")


def check_batch(items: Sized) -> None:
    if len(items) > BATCH_ITEMS:
        raise TooLarge(f"The batch has {len(items):,} items and the limit is {BATCH_ITEMS}; send it in parts")


def check_parts(count: int) -> None:
    if count > BATCH_PARTS:
        raise TooLarge(
            f"The batch has {count:,} memories, links and comments, and the limit is {BATCH_PARTS:,}; send it in parts"
        )


def check_space(name: str) -> None:
    if not 0 < len(name) <= SPACE_NAME or not name.isprintable() or "/" in name or name in (".", ".."):
        raise Invalid(f"A space's name is 1 to {SPACE_NAME} printable characters without a slash")
