"""Bytes as people's editors save them."""

import codecs
import json

from orbitwell_common.errors import Malformed

_LEGACY = ["cp932", "gb18030", "cp1252"]


def decode_unicode(raw: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark. Raises UnicodeDecodeError for anything else."""
    return raw.decode(json.detect_encoding(raw)).removeprefix(codecs.BOM_UTF8.decode())


def decode_text(raw: bytes, name: str) -> str:
    """Unicode, or else Shift_JIS, GB18030 or Windows-1252. Line ends become `\\n`."""
    try:
        text = decode_unicode(raw)
    except UnicodeDecodeError:
        import charset_normalizer  # slow to import, and rarely needed

        guess = charset_normalizer.from_bytes(raw, cp_isolation=_LEGACY).best()
        if guess is None:
            raise Malformed(f"{name} is not text in an encoding that can be recognised. Save it as UTF-8.") from None
        text = str(guess)
    if "\0" in text:
        raise Malformed(f"{name} is not text, or is UTF-16 without a byte order mark. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
