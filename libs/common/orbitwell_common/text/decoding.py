"""Bytes as people's editors save them."""

import codecs
import json
import re
from contextlib import suppress

from orbitwell_common.errors import Malformed

_LEGACY = ["cp932", "gb18030", "cp1252"]
# For each legacy encoding of Japanese or Chinese: the national set, and its rows of punctuation, kana and everyday
# characters. Read in the wrong encoding, a text falls outside these. A tie goes to the first.
_EVERYDAY = {
    "gb18030": ("gb2312", {0xA1, 0xA3, *range(0xB0, 0xD8)}),
    "cp932": ("euc_jp", {0xA1, 0xA2, 0xA3, 0xA4, 0xA5, *range(0xB0, 0xD0)}),
    "euc_jp": ("euc_jp", {0xA1, 0xA2, 0xA3, 0xA4, 0xA5, *range(0xB0, 0xD0)}),
}
_SAMPLE_CHARACTERS = 4000


def decode_unicode(raw: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark. Raises UnicodeDecodeError for anything else."""
    return raw.decode(json.detect_encoding(raw)).removeprefix(codecs.BOM_UTF8.decode())


def decode_text(raw: bytes, name: str) -> str:
    """Unicode, or else Windows-1252, Shift_JIS, EUC-JP or GB18030. Line ends become `\\n`."""
    try:
        text = raw.decode(find_encoding(raw) or "utf-8").removeprefix(codecs.BOM_UTF8.decode())
    except UnicodeDecodeError:
        raise Malformed(f"{name} is not text in an encoding that can be recognised. Save it as UTF-8.") from None
    if "\0" in text:
        raise Malformed(f"{name} is not text, or is UTF-16 without a byte order mark. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def find_encoding(raw: bytes, *, whole: bool = True) -> str | None:
    """Unless it is `whole`, `raw` may end inside a character. Damaged Unicode is still named as Unicode."""
    if (marked := json.detect_encoding(raw)) != "utf-8":
        return marked
    if wide := _unmarked_utf_16(raw, whole):
        return wide
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(raw, whole)
    bad = len(re.findall("[\udc80-\udcff]", text))
    if not bad or len(text) - len(text.encode("ascii", "ignore")) > 4 * bad:
        return "utf-8"
    return _western(raw) or _eastern(raw, whole) or _guessed(raw if whole else raw[: raw.rfind(b"\n") + 1 or None])


def _decoded(raw: bytes, encoding: str, whole: bool) -> str:
    """Empty if it is not in that encoding."""
    with suppress(UnicodeDecodeError):
        return codecs.getincrementaldecoder(encoding)().decode(raw, whole)
    return ""


def _unmarked_utf_16(raw: bytes, whole: bool) -> str | None:
    """Its spaces and line ends leave zeros on one side, even if it starts with a kanji."""
    even, odd = raw[::2].count(0), raw[1::2].count(0)
    if max(even, odd) <= max(2 * min(even, odd), len(raw) // 200):
        return None
    encoding = "utf-16-le" if odd > even else "utf-16-be"
    text = _decoded(raw, encoding, whole)
    return encoding if re.search(r"[ \n\r]", text) and not re.search(r"[\0-\x08\ue000-\uf8ff]", text) else None


def _western(raw: bytes) -> str | None:
    """Its accents and quotation marks stand alone among ASCII. Shift_JIS would take each for half a kanji."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", raw)]
    sparse = sum(runs) < 0.3 * len(raw) and runs.count(1) > 0.6 * len(runs)
    # The second bytes of katakana are ASCII, so that its first bytes stand alone too.
    return "cp1252" if sparse and not re.search(rb"(?:\x83[@-~]){2}", raw) and _decoded(raw, "cp1252", True) else None


def _eastern(raw: bytes, whole: bool) -> str | None:
    def everyday_share(encoding: str) -> float:
        national, rows = _EVERYDAY[encoding]
        wide = re.sub("[\0-\x7f]+", "", _decoded(raw, encoding, whole))[:_SAMPLE_CHARACTERS]
        return sum(character.encode(national, "replace")[0] in rows for character in wide) / (len(wide) or 1)

    best = max(_EVERYDAY, key=everyday_share)
    return best if everyday_share(best) >= 0.4 else None


def _guessed(raw: bytes) -> str | None:
    import charset_normalizer  # slow to import, and rarely needed

    guess = charset_normalizer.from_bytes(raw, cp_isolation=_LEGACY).best()
    return None if guess is None else guess.encoding
