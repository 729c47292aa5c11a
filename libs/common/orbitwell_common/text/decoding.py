"""Bytes as people's editors save them."""

import json

from orbitwell_common.domain.errors import Malformed

# Those that English, Japanese and Chinese are saved in. A short text is often taken for one of the dozens of others.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "ascii"]
_ENCODINGS += ["cp932", "euc-jp", "gb18030", "big5", "cp1252"]


def find_encoding(raw: bytes) -> str | None:
    import chardet  # slow to import

    # Only the words that are not ASCII are evidence, and much ASCII would drown them. UTF-16 is known by its zeros.
    sample = raw if b"\0" in raw else b" ".join(word for word in raw.split() if not word.isascii())
    return chardet.detect(sample, max_bytes=len(raw) or 1, include_encodings=_ENCODINGS, compat_names=False)["encoding"]


def decode_unicode(raw: bytes) -> str:
    """For JSON, which is in UTF-8, -16 or -32. Raises UnicodeDecodeError for anything else."""
    return raw.decode(json.detect_encoding(raw)).removeprefix("\ufeff")


def decode_text(raw: bytes, name: str) -> str:
    """Line ends become `\\n`."""
    try:
        text = raw.decode(find_encoding(raw) or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise Malformed(f"{name} is not text in an encoding that can be recognised. Save it as UTF-8.") from None
    if "\0" in text:
        raise Malformed(f"{name} is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
