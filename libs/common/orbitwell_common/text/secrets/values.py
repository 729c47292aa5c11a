"""What a value looks like: drawn at random, chosen by a person as a password, or standing in for one."""

import re

from orbitwell_common.text.lists import word_list
from orbitwell_common.text.terms import STOP

MASK = "[secret]"

_PLACEHOLDER = re.compile(
    r"""\[secret\] | ^\W*$ | ^(.)\1*$(?<![0-9]) | \*{3} | x{5} | \.{3} | …
    | ^\$[{(] | ^\$(?-i:[A-Z_0-9]+|[a-z_:]+[A-Za-z_]*)$
    | \$\{ | \{\{ | ^\{[\w.\[\]'"]*\}?$ | ^\#\{ | ^%[(\w]\w*[%)]?s?$
    | ^<.*>$ | ^<[a-z_-]+$ | ^\[.*\]$ | ^![a-z]+$ | ^:[a-z_]+$
    | ^(?:your|my|the|some|insert|enter|put|add|replace|paste)[ _-]?(?:[a-z]+[ _-])*
      (?:pass|pwd|key|token|secret|api)[a-z _-]*$
    | your[_-] | [_-]here$ | change[_-]?(?:me|this|it)$ | replace[_-]?me | redacted | placeholder | example(?:key)?$""",
    re.I | re.X,
)
_CODE = re.compile(
    r"""^[&*!@$]?[A-Za-z_][A-Za-z_]*\d{0,2}(?:(?:\??\.|->|::)[A-Za-z_]\w*)+[!?]?$
    | ^[&*!@$(]?[A-Za-z_](?:[\w.:?]|->)*
      (?:\((?:[)'"$&{\[]|[A-Za-z_.]*(?:[,()=\[]|$)|\d{1,4}[,)])|\[(?:['"\]]|\w+[\],])|<\w+[>,])
    | ^[A-Z]+(?:_[A-Z]+\d?)+$ | ^_?[a-z]+(?:_[a-z]+\d?)+$""",
    re.X,
)
_PLACE = re.compile(
    r"^(?:[a-z][a-z0-9+]*://|~?\.{0,2}/[\w.-]+(?:/|$)|[A-Z]:\\|arn:|sha\d+-|--?[a-z-]+$)"
    r"|^[\w.+-]+@[a-z0-9-]+(?:\.[a-z]{2,})+$"
    r"|^[\w./-]+\.(?:com|org|net|io|dev|jp|cn|local|txt|json|ya?ml|pem|key|env|py|[jt]sx?|go|rb|rs|md|php|java|html?|conf|"
    r"toml|ini|kdbx|xml|sh|pdf|csv|xlsx?|docx?|zip)(?::\d+)*$|^[a-z_.-]+(?:/[a-z_.-]+\d{0,2})+/?$"
)
# Versions, dates, amounts, tickets and the names of algorithms: letters with digits that nobody chose as a password.
_TERM = re.compile(
    r"""(?:v?\d+(?:[.:/-]\d+)+(?:[T ][\d:.]+Z?)?|[$€£¥#]\d[\d,.]*k?|(?-i:[A-Z]{2,6}-\d{1,5})|cve-[\d-]+
    |\d+[+-]?(?:st|nd|rd|th|s|ms|[kmgt]b?|[ap]m|x|h|d|%|fa|bits?|bytes?|digits?|char(?:acter)?s?|min(?:ute)?s?|days?|hours?)
    |(?:hmac|pbkdf2?|sha|md|aes|rsa|argon|base|utf|wpa|oauth|auth|fido|[her]s|ed|x|pkcs|tls|ipv|win(?:dows)?|office|ios|ec|s|
    python|php|mysql|ubuntu|iphone|gpt|log|int|uint|varchar|rfc|iso)[_-]?v?\d[a-z0-9]{0,5}(?:[_/-][a-z0-9]{1,8}){0,2}
    |1password)(?:-[a-z]+)*""",
    re.I | re.X,
)
_CHOSEN = re.compile(r"(?=.*[A-Za-z])(?:.*\d|.+[!@#$%^&*+=~?][A-Za-z]|.+[@#$%^&*]$)")
_DESCRIBING = re.compile(r"(?i)[a-z-]*(?:ed|ing|ly|[ai]ble|ive|ous|ful|less|ory|ary|[ae]nt|al|ic|n't|proof|free)")
_NAMING = re.compile(r"(?i)pass|pwd|secret|token|key$|hash|input|value|field|string")
_ORDINARY = frozenset(word_list("orbitwell_common.text", "not_passwords"))
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}(?![a-z])")
_VOWEL = re.compile(r"(?i)[aeiouy]")
_HEX = re.compile(r"(?i)(?:0x)?[0-9a-f-]+")


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value))


def is_reference(value: str) -> bool:
    """Code, a path or an address: it says where the secret is."""
    named = _CODE.search(value) or _PLACE.search(value)
    return bool(named) and (value.startswith("sha") or not is_random(value, 32))


def is_chosen(value: str) -> bool:
    """Letters with digits or signs, as people make passwords."""
    return len(value) >= 5 and bool(_CHOSEN.match(value)) and not _TERM.fullmatch(value)


def is_term(value: str) -> bool:
    return bool(_TERM.fullmatch(value))


def is_ordinary(word: str) -> bool:
    """What is said about a password, as "wrong" is, or what a program calls one."""
    folded = word.lower()
    known = folded in _ORDINARY or folded in STOP or folded.rpartition("-")[2] in _ORDINARY
    return known or bool(_DESCRIBING.fullmatch(word) or _NAMING.search(word))


def is_hex(value: str) -> bool:
    """As commits, digests and UUIDs also are, so that only a clear statement makes it a secret."""
    return bool(_HEX.fullmatch(value))


def is_random(value: str, shortest: int) -> bool:
    """Names in code are mostly words. In a random string, what could be words seldom covers two thirds."""
    if len(value) < shortest or value.isdigit():
        return False
    if not any(map(str.isdigit, value)) and (value.islower() or value.isupper()):
        return False
    words = sum(len(word) for word in _WORD.findall(value) if _VOWEL.search(word))
    return words < 0.66 * sum(map(str.isalnum, value)) and value.count("-") + value.count("_") < len(value) / 5
