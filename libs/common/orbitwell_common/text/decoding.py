"""Bytes as people's editors save them."""

import codecs
import json
import re
from contextlib import suppress

from orbitwell_common.errors import Malformed

_LEGACY = ["cp932", "gb18030", "cp1252"]


def decode_unicode(raw: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark. Raises UnicodeDecodeError for anything else."""
    return raw.decode(json.detect_encoding(raw)).removeprefix(codecs.BOM_UTF8.decode())


def decode_text(raw: bytes, name: str) -> str:
    """Unicode, or else Windows-1252, Shift_JIS, EUC-JP or GB18030. Line ends become `\\n`."""
    try:
        text = decode_unicode(raw)
    except UnicodeDecodeError:
        if (legacy := _western(raw) or _japanese(raw) or _guessed(raw)) is None:
            raise Malformed(f"{name} is not text in an encoding that can be recognised. Save it as UTF-8.") from None
        text = legacy
    if "\0" in text:
        raise Malformed(f"{name} is not text, or is UTF-16 without a byte order mark. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _western(raw: bytes) -> str | None:
    """Its accents and quotation marks stand alone among ASCII. Shift_JIS would take each for half a kanji."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", raw)]
    with suppress(UnicodeDecodeError):
        if sum(runs) < 0.3 * len(raw) and runs.count(1) > 0.6 * len(runs):
            return raw.decode("cp1252")
    return None


def _japanese(raw: bytes) -> str | None:
    for encoding in ("euc_jp", "cp932"):
        with suppress(UnicodeDecodeError):
            wide = re.sub("[\0-\x7f]", "", text := raw.decode(encoding))
            if len(re.findall("[ぁ-ヶ]", wide)) > 0.15 * len(wide):
                return text
    return None


def _guessed(raw: bytes) -> str | None:
    import charset_normalizer  # slow to import, and rarely needed

    guess = charset_normalizer.from_bytes(raw, cp_isolation=_LEGACY).best()
    return None if guess is None else str(guess)
