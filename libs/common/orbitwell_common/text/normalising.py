"""Unicode normalisation in linear time. Use it in place of `unicodedata.normalize`."""

import unicodedata
from typing import Literal

import regex

# Normalising sorts each run of marks, at the square of its length. As in the stream-safe format of UAX #15, a joiner
# ends a run after 30, which no language needs. The two half-width sound marks are letters that decompose into marks.
_JOINER = "\u034f"
_MARK = rf"[[\p{{M}}\uff9e\uff9f]--{_JOINER}]"
_LONG_RUN = regex.compile(rf"{_MARK}{{30}}(?={_MARK})", regex.V1)


def normalise(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize(form, _LONG_RUN.sub(rf"\g<0>{_JOINER}", text))
