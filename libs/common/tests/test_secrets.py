import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.masking import drawn
from orbitwell_common.text.screen import Screen
from orbitwell_common.text.secrets import MASK, find, mask, without_private
from orbitwell_speech.parts import may_hold_a_secret

# The secret stands between ⟦ and ⟧.
BY_SHAPE = [
    "our deploy key is ⟦sk-ant-api03-<url:93>AA⟧ and we deploy on Tuesdays",
    "401 with ⟦sk-proj-<url:120>⟧, why?",
    "これ⟦sk-<hex:32>⟧で動かない",
    "用⟦gsk_<62:52>⟧试试",
    "git clone https://⟦ghp_<62:36>⟧@github.com/acme/app",
    "⟦github_pat_<62:22>_<62:59>⟧",
    "⟦AKIA<upper:16>⟧ / ⟦<62:19>/<62:19>4⟧",
    "https://maps.example.com/api?v=3&k=⟦AIza<url:35>⟧&lang=ja",
    "https://api.telegram.org/bot⟦<digits:10>:<62:35>⟧/getMe".replace("bot⟦", "⟦bot"),
    "⟦xoxb-<digits:12>-<digits:13>-<62:24>⟧",
    "⟦SG.<62:22>.<62:43>⟧.",
    "⟦eyJ<url:33>.eyJ<url:120>.<url:42>A⟧",
    "https://hooks.slack.com/services/T<upper:9>/B<upper:9>/⟦<62:24>⟧",
    "a:\n⟦-----BEGIN OPENSSH PRIVATE KEY-----\n<b64:70>\n<b64:70>\nAb==\n-----END OPENSSH PRIVATE KEY-----⟧\nb",
    '{"k": "⟦-----BEGIN PRIVATE KEY-----\\n<b64:64>\\n<b64:64>\\n-----END PRIVATE KEY-----⟧\\n"}',
    "⟦-----BEGIN RSA PRIVATE KEY-----\n<b64:64>\n<b64:30>⟧\n\nIt is cut off. Why?",
    "pay with ⟦<card:4:16:space>⟧ 04/29 cvv ⟦731⟧",
    "カードは⟦<card:35:16:dash>⟧です",
    "⟦<card:37:15>⟧",
]
BY_CUE = [
    "postgres://app:⟦s3cr3t!⟧@db.internal:5432/shop is down",
    "redis://:⟦p@ss/w#rd⟧@cache:6379/0",
    "mysql://a:⟦onion⟧@h/db,mysql://b:⟦leek⟧@h/db",
    "root:⟦Tr0ub4dor⟧@tcp(127.0.0.1:3306)/shop",
    "DB_HOST=db\nDB_PASS=⟦marmalade⟧\nDB_PORT=5432",
    "export PGPASSWORD='⟦two words⟧'",
    "SESSION_SECRET=⟦<b64:900>==⟧ and more",
    "SECRET_KEY_BASE=⟦<hex:128>⟧",
    "HEROKU_API_KEY=⟦<hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12>⟧",
    '{"user": "kai", "password": "⟦marmalade⟧", "port": 1}',
    '{\\"password\\":\\"⟦Marmalade7⟧\\"}',
    "db:\n  password: ⟦marmalade⟧\n  host: x",
    "- name: DB_PASSWORD\n  value: ⟦Marmalade7⟧",
    "<password>⟦Marmalade7⟧</password>",
    "Server=x;User Id=sa;Password=⟦Marmalade7!⟧;Encrypt=true",
    "conn = connect(user='a', password='⟦marmalade⟧')",
    'const clientSecret = "⟦<62:8>~<62:30>⟧";',
    "GET /v1?appid=1&api_key=⟦<hex:32>⟧&q=x",
    "mysql -u root -p⟦Marmalade7⟧ shop",
    "curl -u admin:⟦marmalade⟧ https://example.com",
    'curl -H "Authorization: Bearer ⟦<hex:40>⟧"',
    "Authorization: Basic ⟦<62:22>==⟧",
    "Cookie: sessionid=⟦<hex:32>⟧; theme=dark",
    "CREATE USER kai IDENTIFIED BY '⟦marmalade⟧';",
    "ALTER USER kai WITH PASSWORD '⟦marmalade⟧';",
    "The password is ⟦tr0mbone-77⟧. We deploy on Tuesdays.",
    "my password is ⟦swordfish⟧, don't tell",
    "the wifi password for the guest flat is ⟦Sunny!Porch⟧ btw",
    "I changed my password to ⟦Otter2026⟧ yesterday",
    "password:\n⟦Otter2026⟧",
    "log in with password ⟦Otter2026⟧ and look",
    "use ⟦Otter2026⟧ as the admin password",
    "pw ⟦otter2026⟧",
    "login: admin / ⟦Otter2026⟧",
    "my PIN is ⟦4821⟧",
    "the door code is ⟦4821#⟧",
    "my passphrase is ⟦purple monkey dish washer⟧.",
    "here is my weather api key: ⟦<hex:32>⟧",
    "パスワードは⟦sakura2026⟧です",
    "Wi-Fiのパスワード、⟦Neko_8823⟧に変えた",
    "パスワードは「⟦さくらもち⟧」だよ",
    "暗証番号は⟦４８２１⟧です",
    "ＰＷ：⟦ｓａｋｕｒａ２０２６⟧",
    "我的密码是⟦woaini1314⟧，别告诉别人",
    "密码改成了⟦Lanhua#88⟧",
    "银行卡密码⟦830214⟧",
    "sign in to the demo with kai / ⟦otter2026⟧",
    "would ⟦Otter2026!⟧ make a safe password?",
    "the archive is on the drive, decrypt it with ⟦Otter#2026⟧",
    "my app password was ⟦wqzr ktpm hdxa lvne⟧",
    "パスワードは次のとおりです。\n\n⟦Otter#2026⟧\n\n以上です。",
    "keyPassword '⟦marmalade⟧'",
    "runner register --token ⟦<upper:29>⟧",
    'DriverManager.getConnection(url, "kai", "⟦marmalade⟧");',
    "the combination for my bike lock is ⟦4821⟧",
    "I changed my password from ⟦oldPass991⟧ to ⟦newPass772!⟧",
    "我把密码从⟦oldpw8812⟧改成了⟦newpw7731⟧",
    "Wi-Fiのパスワードは⟦sakura7731⟧で、ゲスト用は⟦momiji5582⟧です",
    "My password for the bank is ⟦correct horse battery staple⟧",
    "用 kai/⟦otter2026⟧ 登录",
]
HARMLESS = [
    "fixed the token refresh in <hex:40>",
    "the password bug came in with commit <hex:7>1a",
    "request <hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12> failed",
    "idempotency key: <hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12>",
    "/home/kai/src/Orbit2/services/AuthTokenProvider/build/index.js",
    "image@sha256:<hex:64>",
    '"integrity": "sha512-<b64:86>=="',
    "https://docs.google.com/document/d/<62:44>/edit",
    "ssh-ed25519 AAAAC3<b64:62> kai@laptop",
    "AbstractSingletonProxyFactoryBean2Configuration",
    "sk-learn-is-what-some-call-scikit-learn",
    "password = request.form['password']",
    "password = getpass()",
    "connect(user=user, password=password)",
    "def login(name: str, password: str) -> None:",
    "const token = await getToken(user.id);",
    'api_key = os.environ["OPENAI_API_KEY"]',
    "password: ${DB_PASSWORD}",
    "API_KEY=your_api_key_here",
    "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx",
    "PASSWORD_FILE=/run/secrets/db",
    "max_tokens=4096",
    "postgres://user:password@localhost/db",
    "http://localhost:8080/users/@kai",
    '<input type="password" name="password">',
    'error = {"password": "Password is too short."}',
    "It starts with -----BEGIN RSA PRIVATE KEY----- and then the rest.",
    "The password is wrong.",
    "my password is stored in Bitwarden",
    "The password is hashed with argon2id, not SHA-256.",
    "the password must be 12 characters",
    "I reset my password on 2026-03-04",
    "tests pass on python3.12",
    "the password is case sensitive apparently",
    "I log in as kai_1987 on build-server01",
    "-----BEGIN CERTIFICATE-----\n<b64:64>\n<b64:64>\n-----END CERTIFICATE-----",
    "see https://example.com/password/reset?lang=ja",
    "pin the version to 1.2.3",
    "order <card:4:16> has shipped",
    "call 090-1234-5678 at 1767225600000",
    "パスワードは1Passwordで管理しています",
    "パスワードは8文字以上にしてください",
    "パスは/usr/local/binです",
    "密码是用bcrypt加密的",
    "密码错误，错误码是1045",
    "ssh -i <private key> host, then List<Private> items",
    "Wrap it in `<private>` to keep it out.",
]


@pytest.mark.parametrize("marked", BY_SHAPE + BY_CUE)
def test_a_secret_is_masked_and_the_rest_stays(marked):
    dice = random.Random(1)
    for _ in range(20):
        parts = drawn(marked, dice).replace("⟧", "⟦").split("⟦")
        safe = "".join(MASK if place % 2 else part for place, part in enumerate(parts))
        assert mask("".join(parts)) == safe
        assert find(safe) == []


@pytest.mark.parametrize("marked", BY_CUE)
def test_a_hook_suspects_every_secret_that_only_its_cue_shows(marked):
    assert may_hold_a_secret(marked.replace("⟦", "").replace("⟧", ""))


@pytest.mark.parametrize("template", HARMLESS)
def test_what_is_no_secret_stays(template):
    dice = random.Random(1)
    for text in (drawn(template, dice) for _ in range(20)):
        assert mask(text) == text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Saw the doctor. <private>It is gout.</private> Then lunch.", "Saw the doctor. Then lunch."),
        ("a <PRIVATE>b\n<private>c</private> d</Private > e", "a e"),
        ("a <private>never closed", "a"),
        ('a <private why="health">b</private>, c', "a, c"),
        ("病院へ。＜ｐｒｉｖａｔｅ＞痛風＜／ｐｒｉｖａｔｅ＞昼食。", "病院へ。昼食。"),
        ("a </private> b", "a </private> b"),
    ],
)
def test_private_passages_are_removed(text, left):
    assert without_private(text) == mask(text) == left


def test_a_secret_is_found_across_a_private_passage():
    assert mask("the password is <private>not this but</private> Otter2026") == f"the password is {MASK}"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(BY_SHAPE + BY_CUE + HARMLESS), max_size=6), st.randoms(use_true_random=True))
def test_paragraphs_are_masked_together_as_they_are_apart(templates, dice):
    texts = [drawn(each, dice).replace("⟦", "").replace("⟧", "") for each in templates]
    assert mask(" .\n\n".join(texts)) == " .\n\n".join(map(mask, texts))


PIECES = ["<private>", "</private>", "password", " is ", "=", '"', "'", " ", "\n", "Otter2026", "密码", MASK]
PIECES += ["4821", ":"]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join))
def test_spans_are_in_order_and_within_the_text(text):
    places = [place for span in find(text) for place in span]
    assert places == sorted(places)
    assert all(0 <= place <= len(text) for place in places)
    assert all(start < end for start, end in find(text))


UNITS = ["a", "a1-", "sk-", "password ", "password=", "pass(", "key:", "密码", "://a:", "4", "4111 ", "<private>", "@"]


@pytest.mark.parametrize("unit", [*UNITS, "curl ", "pw '"])
@pytest.mark.slow
def test_a_text_that_repeats_the_start_of_a_secret_is_read(unit):
    """Work that grew with the square of the length would take from minutes to hours."""
    assert mask("Hello.\n" + unit * (200_000 // len(unit))).startswith("Hello.")


def test_a_secret_is_masked_wherever_its_conversation_repeats_it():
    screen = Screen()
    screen.said("The password is Otter#2026, and my PIN is 4821.")
    assert screen.replied("Try Otter#2026 or Otter%232026. 4821, not 148210.") == (
        f"Try {MASK} or {MASK}. {MASK}, not 148210."
    )
    assert screen.said("Otter#2026 did not work") == f"{MASK} did not work"


def test_a_message_that_is_only_a_password_is_masked_and_so_is_its_echo():
    screen = Screen()
    assert [screen.said(text) for text in ("Gr8-otter-5512", "sakura7731です", "python3.12", "a1b2c3d4e5")] == [
        MASK,
        f"{MASK}です",
        "python3.12",
        "a1b2c3d4e5",
    ]
    assert screen.replied("I will try Gr8-otter-5512.") == f"I will try {MASK}."


def test_a_password_that_is_also_the_subject_leaves_the_subject_alone():
    screen = Screen()
    screen.said("My postgres will not start.\nPOSTGRES_PASSWORD=postgres")
    assert screen.replied("Restart postgres.") == "Restart postgres."


def test_a_reply_loses_the_sentences_that_repeat_a_private_passage():
    screen = Screen()
    screen.said("I saw the doctor. <private>The doctor says it is gout.</private> What is for lunch?")
    assert screen.replied("Good that you saw the doctor. With gout, avoid liver. Have soup.") == (
        "Good that you saw the doctor. Have soup."
    )
