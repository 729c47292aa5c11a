"""OAuth and logins behind a TLS proxy, with the real key-value stores and a clock that the tests move."""

import asyncio
import base64
import hashlib
from dataclasses import replace
from datetime import timedelta
from functools import partial

import httpx
import pytest

from orbitwell_common.domain.clock import system_clock
from orbitwell_common.settings import Settings
from orbitwell_gateway.auth import clients, password
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.chat.proxy import Proxy
from orbitwell_gateway.http.app import build_app
from orbitwell_instance import wiring
from tests.agents import filled_in
from tests.support import files_holding

PUBLIC, CALLBACK = "https://memory.example", "https://chat.example/callback"
OWNER, PASSWORD, VERIFIER = {"Authorization": "Bearer owner"}, "ｋｏｍｕｇｉ の合言葉", "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


class Connector:
    """Its requests arrive as plain HTTP, as they do from a proxy. They never leave the process."""

    def __init__(self, host):
        self.later = timedelta()
        self.kv = host.kv
        host = replace(host, clock=lambda: system_clock() + self.later)
        tokens = Tokens(host.kv, "owner", host.clock)
        transport = httpx.ASGITransport(build_app(host, tokens, Proxy(host, tokens)))
        self.http = httpx.AsyncClient(transport=transport, base_url="http://memory.example")

    async def prepare(self):
        assert (await self.http.post("/auth/setup", json={"password": PASSWORD}, headers=OWNER)).is_success
        self.client = (await self.register()).json()
        return self

    async def register(self, **metadata):
        return await self.http.post(
            "/oauth/register", json={"client_name": "Chat", "redirect_uris": [CALLBACK]} | metadata
        )

    async def ask(self, **changes):
        query = {
            "client_id": self.client["client_id"],
            "redirect_uri": CALLBACK,
            "response_type": "code",
            "state": '"&猫',
        }
        query |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "resource": f"{PUBLIC}/mcp/companion"}
        return await self.http.get("/oauth/authorize", params={k: v for k, v in (query | changes).items() if v})

    async def consent(self, **answers):
        form = filled_in((await self.ask()).text, **{"password": PASSWORD} | answers)
        return await self.http.post("/oauth/authorize", data=form, headers={"Origin": PUBLIC})

    async def code(self, **answers):
        location = httpx.URL((await self.consent(**answers)).headers["location"])
        assert (str(location.copy_with(query=None)), location.params["state"]) == (CALLBACK, '"&猫')
        return location.params["code"]

    async def post(self, route, **form):
        credentials = {name: self.client[name] for name in ("client_id", "client_secret")}
        return await self.http.post(f"/oauth/{route}", data=credentials | form)

    async def exchange(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": CALLBACK}
        return (await self.post("token", **form | changes)).json()

    async def refresh(self, tokens, **changes):
        return (
            await self.post("token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes)
        ).json()

    async def mcp(self, secret, path="/mcp", **headers):
        headers |= {"Authorization": f"Bearer {secret}", "Accept": "application/json, text/event-stream"}
        return await self.http.post(path, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, headers=headers)

    async def works(self, tokens):
        return {200: True, 401: False}[(await self.mcp(tokens["access_token"])).status_code]


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    """The costs are stored with each hash. The tests that run an instance pay the real ones."""

    class Cheap(password._Hashed, frozen=True):
        n: int = 256

    monkeypatch.setattr(password, "_Hashed", Cheap)


@pytest.fixture
async def bare(tmp_path):
    settings = Settings(data=tmp_path, public_url=PUBLIC + "/", allowed_hosts="gateway, Other.internal")
    async with wiring.embedded_host(settings) as host:
        yield Connector(host)


@pytest.fixture
async def connector(bare):
    return await bare.prepare()


@pytest.fixture
async def on_each_store(open_host):
    async with open_host(public_url=PUBLIC) as host:
        yield await Connector(host).prepare()


@pytest.mark.parametrize("path", ["/mcp", "/mcp/agent", "/mcp/companion"])
async def test_discovery_gives_https_addresses_for_every_path(bare, path):
    challenge = (await bare.mcp("stale", path)).headers["WWW-Authenticate"]
    metadata = f"/.well-known/oauth-protected-resource{path}"
    assert challenge == f'Bearer error="invalid_token", resource_metadata="{PUBLIC}{metadata}"'
    for prefix in ("", "/mcp"):
        resource = (await bare.http.get(prefix + metadata)).json()
        assert (resource["resource"], resource["authorization_servers"]) == (PUBLIC + path, [PUBLIC + prefix])
        server = (await bare.http.get(f"{prefix}/.well-known/oauth-authorization-server")).json()
        assert (server["issuer"], server["token_endpoint"]) == (PUBLIC + prefix, f"{PUBLIC}{prefix}/oauth/token")
        assert (await bare.http.post(f"{prefix}/oauth/token")).json()["error"] == "invalid_client"


async def test_a_code_is_exchanged_once_and_only_by_who_asked_for_it(on_each_store):
    connector = on_each_store
    code, stranger = await connector.code(), (await connector.register()).json()
    exchange = partial(connector.exchange, code)
    assert (await exchange(code_verifier="w" * 50))["error"] == "invalid_grant"
    assert (await exchange(redirect_uri="https://other.example/callback"))["error"] == "invalid_request"
    assert (await exchange(client_secret="wrong"))["error"] == "invalid_client"
    assert (await exchange(client_id=stranger["client_id"], client_secret=stranger["client_secret"]))[
        "error"
    ] == "invalid_grant"
    assert (await connector.mcp(code)).status_code == 401

    tokens = await exchange()
    assert (tokens["token_type"], tokens["expires_in"], tokens["scope"]) == ("Bearer", 30 * 86_400, "read write")
    for path in ("/mcp", "/mcp/", "/mcp/agent", "/mcp/companion"):
        assert (await connector.mcp(tokens["access_token"], path)).json()["result"]["tools"]
    rest = await connector.http.get(
        "/api/v1/spaces/default/events", headers={"Authorization": f"Bearer {tokens['access_token']}"}
    )
    assert rest.status_code == 401

    assert (await exchange())["error"] == "invalid_grant"
    assert not await connector.works(tokens)


async def test_a_refresh_replaces_both_tokens_and_one_of_many_at_once_wins(on_each_store):
    connector = on_each_store
    first = await connector.exchange(await connector.code(access="read"))
    assert (await connector.refresh(first, scope="read write"))["error"] == "invalid_scope"
    assert (await connector.mcp(first["refresh_token"])).status_code == 401
    answers = await asyncio.gather(*(connector.refresh(first) for _ in range(5)))
    [second] = [answer for answer in answers if "error" not in answer]
    assert (await connector.works(first), await connector.works(second), second["scope"]) == (False, True, "read")
    assert (await connector.refresh(first))["error"] == "invalid_grant"


async def test_codes_and_tokens_expire(connector):
    late, tokens = await connector.code(), await connector.exchange(await connector.code())
    connector.later = timedelta(seconds=301)
    assert (await connector.exchange(late))["error"] == "invalid_grant"
    connector.later = timedelta(days=31)
    assert not await connector.works(tokens)
    assert await connector.works(tokens := await connector.refresh(tokens))
    connector.later = timedelta(days=400)
    assert (await connector.refresh(tokens))["error"] == "invalid_grant"
    await connector.code()
    assert (len(await connector.kv.keys("grants")), await connector.kv.keys("tokens")) == (1, [])


async def test_the_connector_or_the_owner_revokes_one_grant_and_no_secret_is_stored(connector, tmp_path):
    one, two = [await connector.exchange(await connector.code(space="仕事")) for _ in range(2)]
    for secret in (one["access_token"], one["refresh_token"], connector.client["client_secret"], PASSWORD):
        assert files_holding(tmp_path, secret) == []
    basic = connector.client["client_id"], connector.client["client_secret"]
    assert (await connector.http.post("/oauth/revoke", data={"token": one["refresh_token"]}, auth=basic)).is_success
    assert (await connector.works(one), await connector.works(two)) == (False, True)
    [listed] = (await connector.http.get("/api/v1/tokens", headers=OWNER)).json()["items"]
    assert (listed["name"], listed["space"]) == ("Chat (connector)", "仕事")
    await connector.http.delete(f"/api/v1/tokens/{listed['id']}", headers=OWNER)
    assert not await connector.works(two)
    assert (await connector.refresh(two))["error"] == "invalid_grant"


async def test_nothing_is_sent_to_a_foreign_address_or_given_without_pkce_and_the_password(connector):
    for foreign in ("https://other.example/callback", f"{CALLBACK}/more", "https://chat.example:8443/callback"):
        for refused in (await connector.ask(redirect_uri=foreign), await connector.consent(redirect_uri=foreign)):
            assert (refused.status_code, "location" in refused.headers) == (400, False)
    for error, answer in [
        ("invalid_request", await connector.ask(code_challenge=None)),
        ("invalid_request", await connector.ask(code_challenge_method="plain")),
        ("invalid_target", await connector.ask(resource="https://other.example/mcp")),
        ("access_denied", await connector.consent(decision="deny")),
    ]:
        assert httpx.URL(answer.headers["location"]).params["error"] == error
    assert (await connector.ask(password=PASSWORD, decision="allow")).status_code == 200
    wrong, bad_space = await connector.consent(password="not the one"), await connector.consent(space="a/b")
    assert (wrong.status_code, "not the password" in wrong.text, "not the one" in wrong.text) == (401, True, False)
    assert (bad_space.status_code, await connector.kv.keys("grants")) == (422, [])


async def test_registration_is_checked_and_bounded_and_its_name_stays_text(connector, monkeypatch):
    for uri in ("http://chat.example/callback", "javascript:alert(1)", f"{CALLBACK}#part", "https://a@chat.example/"):
        assert (await connector.register(redirect_uris=[uri])).json()["error"] == "invalid_redirect_uri"
    assert "limit" in (await connector.register(client_name="x" * 9000)).json()["error_description"]
    tokens = await connector.exchange(await connector.code())
    monkeypatch.setattr(clients, "_UNUSED_CLIENTS", 3)
    for _ in range(6):
        local = await connector.register(client_name="<script>x</script>", redirect_uris=["http://127.0.0.1:1/cb"])
    assert len(await connector.kv.keys("clients")) == 4
    assert await connector.works(await connector.refresh(tokens))
    page = await connector.ask(client_id=local.json()["client_id"], redirect_uri="http://127.0.0.1:2/cb", scope="mcp")
    assert ("&lt;script&gt;" in page.text, "<script>" in page.text) == (True, False)
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


async def test_host_and_origin_are_checked(bare):
    for host in ("memory.example", "localhost:7878", "[::1]:7878", "127.0.0.1", "other.internal:80"):
        assert (await bare.mcp("owner", Host=host)).status_code == 200
    for headers, status in [
        ({"Host": "rebound.example"}, 421),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        assert (await bare.mcp("owner", **headers)).status_code == status
        for path in ("/oauth/authorize", "/oauth/register", "/auth/login", "/auth/setup"):
            assert (await bare.http.post(path, headers=headers | OWNER)).status_code == status


async def test_the_password_is_set_once_by_the_owner_and_a_login_lasts_until_it_changes(bare):
    async def post(path, headers=None, **body):
        return await bare.http.post(f"/auth/{path}", json=body, headers=headers)

    async def reads(**headers):
        return (await bare.http.get("/api/v1/tokens", headers={"Cookie": cookie} | headers)).status_code == 200

    assert "orbitwell password" in (await post("login", password=PASSWORD)).text
    attempts = [(None, PASSWORD), (OWNER, "short"), (OWNER, PASSWORD), (OWNER, "another one")]
    assert [(await post("setup", who, password=text)).status_code for who, text in attempts] == [401, 422, 200, 409]
    cookie, *attributes = (await post("login", password="komugi の合言葉")).headers["set-cookie"].split("; ")
    assert {"HttpOnly", "Secure", "SameSite=strict"} <= set(attributes)
    assert (await bare.http.get("/auth/status", headers={"Cookie": cookie})).json() == {
        "has_password": True,
        "logged_in": True,
    }
    assert await reads(Origin=PUBLIC)
    assert not await reads(Origin="https://memory.example:8443")
    assert not await reads(**{"Sec-Fetch-Site": "same-site"})
    assert (await post("setup", {"Cookie": cookie}, password="another one", replace=True)).status_code == 401
    bare.later = timedelta(days=8)
    assert not await reads()
    bare.later = timedelta()
    await post("setup", OWNER, password="another one", replace=True)
    assert not await reads()
    cookie = (await post("login", password="another one")).headers["set-cookie"].partition(";")[0]
    assert await reads()
    await post("logout", {"Cookie": cookie})
    assert not await reads()


async def test_wrong_passwords_are_limited_across_login_and_consent(connector):
    tries = await asyncio.gather(*(connector.http.post("/auth/login", json={"password": "wrong"}) for _ in range(7)))
    assert sorted(each.status_code for each in tries) == [401] * 5 + [429] * 2
    assert (await connector.consent()).status_code == 429
    connector.later = timedelta(seconds=61)
    assert await connector.code()


async def test_the_consent_page_and_its_refusals_are_in_the_browsers_language(connector):
    connector.http.headers.update({"Accept": "text/html", "Accept-Language": "ja,en;q=0.8"})
    assert "<bdi>Chat</bdi> に記憶を使わせますか？" in (await connector.ask()).text
    assert "パスワードが違います。" in (await connector.consent(password="not this one")).text
    connector.http.cookies["orbitwell_language"] = "zh"
    unknown = await connector.ask(client_id="nobody")
    assert (unknown.status_code, "不认识这个连接器" in unknown.text) == (400, True)
