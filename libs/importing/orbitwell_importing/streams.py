"""A file as text, a piece at a time, in whatever encoding it was saved. Line ends become `\\n`."""

import codecs
import io
import re
from collections.abc import Iterator

from orbitwell_common.domain.errors import Malformed, TooLarge
from orbitwell_common.runtime.disk import MIB
from orbitwell_common.text.decoding import find_encoding
from orbitwell_importing.files import File
from orbitwell_importing.reading import ENCODING, Reading

ITEM_CHARACTERS = 64 * MIB
"""The most that is held at once: one conversation, line or note."""
_PIECE_BYTES = 256 * 1024
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_LEGACY = {
    "cp932": "Shift_JIS",
    "euc_jis_2004": "EUC-JP",
    "gb18030": "GB18030",
    "big5hkscs": "Big5",
    "cp1252": "Windows-1252",
}


def too_large() -> TooLarge:
    return TooLarge(f"One item in it is over the limit of {ITEM_CHARACTERS // MIB} MiB.")


def pieces(file: File, reading: Reading) -> Iterator[str]:
    """A file may start with any amount of ASCII, so its encoding is judged where that ends."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    decoder, position = None, 0
    with file.open() as stream:
        while raw := stream.read(_PIECE_BYTES):
            if decoder is None and not (raw.isascii() and b"\0" not in raw and reading.options.encoding is None):
                raw += stream.read(_PIECE_BYTES)
                encoding = _encoding(raw, file, reading)
                decoder = codecs.getincrementaldecoder(encoding)("replace")
            text = decoder.decode(raw) if decoder else raw.decode("ascii")
            if "\ufffd" in text:
                reading.notice("Some bytes are not text in the file's encoding, and were read as \ufffd.", file.name)
            yield line_ends.decode(text if position else text.lstrip("\ufeff"))
            reading.reach(file, position := position + len(raw))
    yield line_ends.decode(decoder.decode(b"", True) if decoder else "", True)


def _encoding(raw: bytes, file: File, reading: Reading) -> str:
    if reading.options.encoding and not raw.startswith(_MARKS):
        return reading.options.encoding
    if (encoding := find_encoding(raw)) is None:
        raise Malformed(f"It is not text in an encoding that can be recognised. Name one with {ENCODING}.")
    if encoding in _LEGACY:
        reading.notice(f"Read as {_LEGACY[encoding]}. If that is wrong, name another with {ENCODING}.", file.name)
    return encoding


def lines(file: File, reading: Reading) -> Iterator[str]:
    """Each with its line end."""
    begun: list[str] = []
    for piece in pieces(file, reading):
        *ended, rest = piece.split("\n")
        for line in ended:
            yield "".join([*begun, line, "\n"])
            begun = []
        begun.append(rest)
        if sum(map(len, begun)) > ITEM_CHARACTERS:
            raise too_large()
    if last := "".join(begun):
        yield last


def whole_text(file: File, reading: Reading) -> str:
    if file.size > ITEM_CHARACTERS:
        raise too_large()
    # Some programs pad a text with zeros.
    if "\0" in (text := "".join(pieces(file, reading))) and re.search("[\x01-\x08\ufffd]", text):
        raise Malformed("It is not text.")
    return text.replace("\0", "")


def opening(file: File, reading: Reading) -> str:
    """Enough to tell the format by. It counts for no progress and makes no notice."""
    try:
        return next(pieces(file, Reading(reading.options)))
    except Malformed:
        return ""
