"""How much work one chat request may make. Pictures and files make little, and count only towards the body's size."""

from collections.abc import Sequence

from orbitwell_common.domain.errors import TooLarge
from orbitwell_common.runtime.disk import MIB
from orbitwell_gateway.chat.protocols.base import Message

# Each is more than a context window of a million tokens holds.
TEXT_BYTES, VALUES, MESSAGES = 8 * MIB, 500_000, 20_000
# Reading or translating one JSON value takes about as long as screening this much text.
_BYTES_A_VALUE = 8


def count_values(raw: bytes) -> int:
    """An upper bound, taken before the values are made: they need far more memory than their JSON."""
    if (count := sum(map(raw.count, (b",", b"{", b"[")))) > VALUES:
        raise TooLarge(f"The body has {count:,} commas and brackets, and the limit is {VALUES:,}. Send less history.")
    return count


def weigh(messages: Sequence[Message], instructions: str, values: int) -> int:
    """The work, in bytes of text."""
    if len(messages) > MESSAGES:
        raise TooLarge(f"The chat has {len(messages):,} messages and the limit is {MESSAGES:,}. Send less history.")
    texts = [instructions, *(text for message in messages for text in (message.text, message.attached))]
    texts += [str(call.arguments) for message in messages for call in message.calls]
    if (size := sum(len(text.encode()) for text in texts)) > TEXT_BYTES:
        raise TooLarge(
            f"The chat has {size:,} bytes of text and the limit is {TEXT_BYTES // MIB} MiB. Send less history, or "
            "store a long document with `orbitwell import`."
        )
    return size + values * _BYTES_A_VALUE
