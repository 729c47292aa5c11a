"""Secrets that are known by the words around them: assignments, and what people say."""

import re
from collections.abc import Iterator

from orbitwell_common.domain.records import Span
from orbitwell_common.text.secrets import commands, values
from orbitwell_common.text.secrets.values import MASK
from orbitwell_common.text.terms import STOP

_START = r"(?:(?<![A-Za-z])|(?<=(?-i:[a-z]))(?=(?-i:[A-Z])))"
_CUE = re.compile(
    rf"""(?P<phrase>pass[ _-]?phrase|(?:seed|recovery|secret)[ ](?:phrase|words)|mnemonic(?=\W*[:=])|
        パスフレーズ|シードフレーズ|リカバリーフレーズ|合言葉|助[记記][词詞])
    |(?P<password>pass[ ]?(?:words?|code)|passwd|(?:require|store|key|ssh)pass|
        パスワード|パスコード|パスワ|暗号化キー|セキュリティキー|密[码碼]|口令|授[权權][码碼])
    |(?P<number>{_START}(?:pin(?:[ ]?(?:code|number))?|cv[vc]2?)(?![a-z])|
        暗[証证]番号|セキュリティー?コード|解[除錠]番号|安全[码碼]|
        (?:security|door|gate|alarm|access|lock|unlock|lockbox|safe|garage|entry|keypad|backup|recovery)
        [ ](?:code|combination|combo)s?|combination(?=[ ](?:to|for|of)[ ][\w ]{{0,20}}(?:safe|lock)))
    |(?P<short>{_START}(?:pass|pwd?|psk|creds|login)(?![a-z])|パス(?![ァ-ー])|ぱすわーど)
    |(?P<key>secret|token|credentials?|api[ _-]?key|appkey|bearer|{_START}(?:key|auth|(?:sig|sk)(?!\d))(?![a-z])|
        トークン|シークレット|キー(?![ァ-ー])|鍵|[密秘私][钥鑰]|令牌)""",
    re.I | re.X,
)
# Every cue holds one of these, and a search for them costs a small part of one for the cues.
_ANY_CUE = re.compile(
    r"pass|pw|psk|pin|cv[vc]|co(?:de|mb|okie)|cred|login|secret|token|key|bearer|auth|sig|sk(?![a-z])|phrase|words|"
    r"mnemonic|sess|identified|curl|mysql|maria|redis|mongo|sqlcmd|sqlplus|pdp|zip|pdo|getconn|securestring|"
    r"パス|ぱす|フレーズ|キー|コード|トークン|シークレット|[合暗解密秘私口令授安助鍵]"
)
_LEAD = 12
"""How far before one of them a cue may begin, in characters."""
# Letters that match an ASCII one when case is ignored, and that `lower` leaves alone or makes two of.
_ODD_CASES = str.maketrans("İıſ", "iis")
_REACH = 90
"""How far after its cue a secret is looked for, in characters."""

_LONGEST = 200
_BARE = r"[!#-&(-_a-~]"
_VALUE = re.compile(
    rf"""(?<![A-Za-z0-9])(?:\\?"(?P<a>[^"\n]{{1,400}}?)\\?"|'(?P<b>[^'\n]{{1,400}})'|`(?P<c>[^`\n]{{1,400}})`
        |[「『“‘【](?P<d>[^」』”’】\n]{{1,200}})[」』”’】])
    |\*\*(?P<e>[!-)+-~]{{1,200}})\*\*|(?P<bare>(?![:=,.;)>-]){_BARE}{{1,{_LONGEST}}})""",
    re.X,
)
_REST_OF_VALUE = re.compile(f"{_BARE}*")
_ASSIGNED = re.compile(
    r"""(?P<suffix>[A-Za-z0-9_-]{0,24})(?:
        (?:\\?["'`]|\*\*)?\]?[ \t]{0,24}(?::[ ]?(?:str|string|String)[ ]?(?==))?
        (?P<sign>=>|:=|\?=|[:=](?![=:]))(?:\*\*(?=[ ]))?
        |["'],(?=[ ]?["'])|["']?\s{1,40}value[:=]|>(?=[^<\s]{1,200}</)|\((?=["'][^"']{1,200}["']\))
    )[ \t]{0,24}(?:[bf@](?=["']))?""",
    re.X,
)
# The rest of a name, when it is about the secret and not the secret itself.
_ABOUT = re.compile(
    r"(?i)file|path|dir|url|uri|name|ids?$|len|size|count|min|max|field|label|hint|type|hash|polic|regex|pattern|"
    r"prompt|error|message|text|header|expir|ttl|time|limit|reset|requir|enabl|ref$|arn|endpoint|prefix|izer|less|"
    r"auth|encod|method|rule|title|valid|mismatch|strength|address|input|manager"
)
_OPEN_KEY = re.compile(
    r"(?i)(?:public|pub|publishable|primary|foreign|cache|idempotency|partition|sort|object|s3|gpg|pgp|host|"
    r"routing|row|unique|site|page|next|continuation|design|公開|主|外部|キャッシュ)[ _-]?$"
)
_LINK = re.compile(
    r"""(?:[ ](?:for|to|of|on|at|from|in|i|we|you|they|he|she|that|here|there)\b[^\n:=]{0,60}?
      |[ ]?[(（][^)）\n]{0,30}[)）])??
    (?:(?:'s|’s|[ ](?:is|was|are|to|as|it's|its|[a-z]{4,6}[ ]be)|,[ ]it'?s|\?[ ]it'?s)
        (?:[ ](?:now|still|just|always|literally|actually|currently|simply|probably|like|
            been|set|changed|reset|to))*[ ]?[:,]?
      |[ ]?(?:[:=→]|->|=>|[—–-](?=[ ])))\s{0,4}
    |(?!.*(?:错误|錯誤|エラー))[^!-~。\n]{0,12}?
      (?:[はがをもね是为為成用:=→]|って|なら|けど|是:|は:|为:)(?:[、，,\s]|今|たぶん|多分|確か|たしか|えっと|えーと|就|现在|应该)*
    |[ ]?|、""",
    re.I | re.X,
)
_SENTENCE_END = re.compile(r"[.!](?=\s)|。|(?<![:\s])[ \t]*\n")
_CLAUSE_END = re.compile(
    r"[ ]?(?:$|[\n.,;!)(，。、；（]|[—–-] |(?:and|but|so|btw|if|lol|now|all|with|for|"
    r"by the way)\b|です|だ|でした|に(?:変|し|設定)|[了啊哦呀吧])"
)
_PHRASE = re.compile(
    r"[A-Za-z]{2,15}(?:[ ,-]{1,2}[a-z]{2,15}){2,23}(?![\w'])|[ぁ-んァ-ー]{3,40}?(?=です|だよ|だ。|[。\n]|$)"
)
_SET_APART = re.compile(r"(?<=[—–] )[a-z]{3,15}(?: [a-z]{1,15}){3,9}(?= [—–])")
_GROUPS = re.compile(r"[#*]?\d{1,12}(?:[ -]\d{1,6}){0,5}[#*]?(?![\w%]|[./:,]\d)", re.A)
_UNIT = re.compile(
    r"[ -]?(?:char|digit|letter|word|day|time|hour|min|year|month|bit|byte|or |to |[位桁文个個回次日天分年月ヶか])"
)
_OTHER_VALUE = re.compile(
    r"(?i)(?:\b(?:user(?:name)?|login|id|ssid|commit|sha|hash|error|code|ticket|version|host|port|account|network|"
    r"in|on|at|for|from|of|by|since)|ユーザー名?|アカウント|コミット|エラー|用户名?|账号|帳號|提交|错误)"
    r"(?: is| was| the| my| our|[ :=は是])*$"
)
_SAID_BEFORE = re.compile(
    r"(?<![!-~])([!-~]{5,64})(?: (?:is|was|as|for)(?: (?:the|my|our|your|a|his|her|their))?(?: [a-z-]+){0,2} "
    r"| ?(?:が|を|就?是|作?为|当)[^。，、\s]{0,8})$"
)
_NEXT_FIELD = re.compile(r"[&;,][A-Za-z_][\w ]{0,30}=|</|\\[nr]")


def find(text: str) -> Iterator[Span]:
    lowered = (text.translate(_ODD_CASES) if "İ" in text or "ı" in text or "ſ" in text else text).lower()
    if not (hints := list(_ANY_CUE.finditer(lowered))):
        return
    kinds: dict[str | None, list[re.Match[str]]] = {}
    for cue in _cues(text, hints):
        if text[cue.start() - 1 : cue.end() + 1] != MASK:
            kinds.setdefault(cue.lastgroup, []).append(cue)
    for found in kinds.values():
        # Each is read no further than the next of its kind, so that no stretch of text is read over and over.
        done = 0
        for cue, following in zip(found, [*(each.start() for each in found[1:]), len(text)], strict=True):
            limit = min(cue.end() + _REACH, following)
            if cue.end() > done and (span := _after(text, cue, limit) or _before(text, cue)):
                start, done = span
                if done - start >= _LONGEST - 1 and (rest := _REST_OF_VALUE.match(text, done)):
                    done = rest.end()
                yield start, done
    yield from commands.find(text, lowered)


def _cues(text: str, hints: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    """As `_CUE.finditer` would give them."""
    at = 0
    for hint in hints:
        at = max(at, hint.start() - _LEAD)
        while at < hint.end():
            if cue := _CUE.match(text, at):
                yield cue
            at = cue.end() if cue else at + 1


def _after(text: str, cue: re.Match[str], limit: int) -> Span | None:
    if cue["key"] and _OPEN_KEY.search(text[max(0, cue.start() - 14) : cue.start()]):
        return None
    assigned = _ASSIGNED.match(text, cue.end())
    if assigned and _ABOUT.search(assigned["suffix"]):
        return None
    if assigned and (value := _VALUE.match(text, assigned.end())):
        span = _span(text, value)
        if taken := _stated(text, cue, span, quoted=not value["bare"], assigned=True):
            return taken
        if assigned["sign"] != ":" or not value["bare"] or not (cue["short"] or value[0].isalpha()):
            return None
    elif re.match(r"[A-Za-z_]", text[cue.end() : cue.end() + 1]) and cue[0].isascii():
        return None
    return _said(text, cue, limit)


def _said(text: str, cue: re.Match[str], limit: int) -> Span | None:
    """The first value in the rest of the sentence that is stated to be the secret, or can hardly be anything else."""
    at = cue.end()
    if (end := _SENTENCE_END.search(text, at, limit)) and not (cue["key"] and end[0].endswith("\n")):
        limit = end.start()
    link = cue["phrase"] and re.compile(r"[はが:] ?(?=[^ -~])").match(text, at)
    if link and (phrase := _PHRASE.match(text, link.end())):
        return phrase.span()
    while at < limit and (first := _VALUE.search(text, at, limit + 200)) and first.start() < limit:
        value = _VALUE.match(text, first.start()) or first
        span, gap, at = _span(text, value), text[cue.end() : value.start()], value.end()
        word = text[span[0] : span[1]]
        if MASK in value[0] or (not gap and value[0][0] in "@/"):
            return None
        if _LINK.fullmatch(gap) and (taken := _stated(text, cue, span, quoted=not value["bare"], linked=gap.strip())):
            return taken
        if " " in word or values.is_placeholder(word) or values.is_reference(word) or _OTHER_VALUE.search(gap):
            continue
        if cue["key"]:
            if values.is_random(word, 20) and _is_no_id(word, cue) and re.fullmatch(r"[\w+/.~-]+=*", word):
                return span
            continue
        if cue["phrase"] and re.fullmatch(r"[a-z]+(?:-[a-z]+){3,}", word):
            return span
        near = cue["password"] or cue["phrase"] or (cue["short"] and gap.endswith(("/", "/ ")))
        if near and len(word) >= 6 and values.is_chosen(word) and not values.is_hex(word) and "=" not in word[:-2]:
            return span
    return None


def _is_no_id(word: str, cue: re.Match[str]) -> bool:
    """Commits and UUIDs are often near "token" or "key", and seldom near the words that only name an API's key."""
    exact = re.fullmatch(r"(?i)api.?key|appkey|[密秘][钥鑰]|シークレット", cue[0])
    return not values.is_hex(word) or (bool(exact) and len(word) != 40)


def _stated(
    text: str, cue: re.Match[str], span: Span, *, quoted: bool, assigned: bool = False, linked: str = "="
) -> Span | None:
    """The secret, if the value that stands in its place is one. `linked` is what joins the two, as "is" does."""
    start, end = span
    value = text[start:end]
    if not value or values.is_placeholder(value):
        return None
    literal = quoted and assigned and value.replace("_", "").islower() and "/" not in value
    if values.is_reference(value) and not literal:
        return None
    name = text[max(0, cue.start() - 1) : cue.end()]
    setting = assigned and name.isupper() and (name[0] == "_" or bool(cue["password"]))
    if cue["key"]:
        named = assigned and (cue[0].lower() != "key" or setting)
        if named and " " not in value and len(value) >= 8 and values.is_chosen(value) and not values.is_hex(value):
            return span if setting or "secret" in name.lower() or values.is_random(value, 12) else None
        return span if " " not in value and values.is_random(value, 16) and (named or "=" not in value[:-2]) else None
    if digits := _GROUPS.match(text, start):
        count = sum(map(str.isdigit, digits[0]))
        shortest = 3 if cue["number"] and not cue[0].lower().startswith("pin") else 4
        counted = _UNIT.match(text, digits.end()) or re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d?-\d\d", digits[0])
        if digits.end() >= end:
            return digits.span() if count >= shortest and not counted and cue[0].lower() != "login" else None
    if cue["number"] or (cue["short"] and not setting):
        clear = cue[0].lower() != "login" and (linked or quoted or cue[0].lower() in ("pw", "pwd", "pass"))
        return span if clear and " " not in value and values.is_chosen(value) else None
    if not quoted and linked and not assigned and (words := _SET_APART.match(text, start)) and cue["password"]:
        return words.span() if not any(map(values.is_ordinary, words[0].split()[:2])) else None
    worded = cue["phrase"] or (not assigned and linked.endswith(("is", "was", "'s")))
    if worded and linked and not quoted and (phrase := _PHRASE.match(text, start)) and phrase.end() >= end:
        parts = re.split(r"[ ,-]+", phrase[0])
        told = cue["phrase"] or (STOP.isdisjoint(parts) and "," not in phrase[0] and phrase[0].islower())
        if told and parts[0].lower() not in STOP and sum(map(values.is_ordinary, parts)) <= len(parts) / 3:
            return phrase.span()
    if quoted:
        sentence = (" " in value or not value.isascii()) and (_CUE.search(value) or not linked or value.endswith("."))
        return None if sentence or len(value) < 3 or (value.isalpha() and values.is_ordinary(value)) else span
    if values.is_chosen(value):
        return span
    # A plain word is a password only where it is long or ends the statement, and
    # is not what one says about passwords.
    plain = len(value) >= 4 and linked and not values.is_term(value) and not values.is_ordinary(value.rstrip("!"))
    lettered = re.fullmatch(r"[A-Za-z][A-Za-z_.!-]+", value) and (linked != "to" or len(value) > 9)
    in_code = assigned and text[end : end + 1] in (",", ")") and text[start - 1] == "="
    ends = setting or len(value) >= 11 or _CLAUSE_END.match(text, end)
    return span if plain and lettered and ends and not in_code else None


def _before(text: str, cue: re.Match[str]) -> Span | None:
    """As in "use tr0mbone as the password"."""
    if cue["short"] or not (said := _SAID_BEFORE.search(text, max(0, cue.start() - _REACH), cue.start())):
        return None
    value = said[1].strip("\"'`(")
    if cue["key"]:
        likely = values.is_random(value, 20) and not values.is_hex(value)
    else:
        likely = value.isdigit() or (values.is_chosen(value) and not values.is_hex(value))
    if not likely or values.is_placeholder(value) or values.is_reference(value):
        return None
    return (start := text.index(value, said.start())), start + len(value)


def _span(text: str, value: re.Match[str]) -> Span:
    """Without the quotes around it, or the punctuation and further fields after it."""
    start, end = value.span(value.lastgroup or 0)
    if value["bare"]:
        if field := _NEXT_FIELD.search(text, start, end):
            end = field.start()
        bare = text[start:end]
        if bare[:1] == "(":
            start, bare = start + 1, bare[1:]
        closers = "".join(right for left, right in ("()", "[]", "{}", "<>") if left not in bare)
        end = start + len(bare.rstrip(f".,;:?\\{closers}"))
    return start, end
