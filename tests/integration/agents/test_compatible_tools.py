"""Every tool of `/mcp/agent` and `/mcp/companion`, through the official client."""

from datetime import UTC, datetime, timedelta

import pytest

from orbitwell_common.text.tokens import estimate_tokens
from tests.agents import ASK_CAT, CAT, DECISION, tools_at

pytestmark = pytest.mark.parametrize("topology", ["serve"], indirect=True)


def ids(items):
    return [item["id"] for item in items]


async def test_every_agent_tool(instance, space):
    async with tools_at(instance, "/mcp/agent", space) as call:
        await keeping_and_finding(call, space)
        await work_and_persona(call, space)
        assert call.answered == set(await call.offered())


async def keeping_and_finding(call, space):
    cat = (await call("remember", content=CAT, source="user", tags=["pets"], context="Over tea.", emotion=0.8))["id"]
    guess = (await call("remember", content="The cat may dislike tuna.", source="hypothesis", ttl_seconds=60))["id"]
    bike = (await call("remember", content="My bicycle is a green Brompton. " * 4, tags=["things"]))["id"]
    node = await call("get_node", node_id=cat)
    assert (node["valence"] > 0.8, node["comments"][0]["text"]) == (True, "Over tea.")
    await call("revalidate", node_id=guess, certainty=0.4)
    node = await call("get_node", node_id=guess)
    assert datetime.fromisoformat(node["expires_at"]) > datetime.now(UTC) + timedelta(days=6)
    assert node["certainty"] == 0.4

    async def hits(query=ASK_CAT, **arguments):
        return (await call("recall", query=query, passive=True, **arguments))["hits"]

    assert ids(await hits(top_k=1, wave_depth=2, wave_k=8, force_refresh=True)) == [cat]
    assert ids(await hits(source_filter=["agent", "hypothesis"])) == [guess, bike]
    assert ids(await hits(tag_filter=["things", "pets"])) == [cat, bike]
    assert (len((await hits("bicycle", mode="list"))[0]["text"]), "text" in (await hits(output_mode="ids"))[0]) == (
        80,
        False,
    )
    assert ids((await call("recall", query=ASK_CAT, top_k=1, persona_context=[bike]))["persona_context"]) == [bike]
    assert cat in await call("ambient_recall", query=ASK_CAT, direct_k=1)
    assert cat not in await call("ambient_recall", query=ASK_CAT, exclude_tags=["pets"])
    assert cat not in await call("ambient_recall", query=ASK_CAT, min_score=1)
    assert (await call("ambient_recall", query=ASK_CAT, expose_breakdown=True))["breakdown"][0]["id"] == cat
    assert ids((await call("explore", query="cat", tag_filter=["pets"]))["hits"]) == [cat]
    assert await call("prefetch", query=ASK_CAT, top_k=2) == {"hits": 2}
    assert await call("prefetch_status") == {"memories": 3, "turns": 0}

    await call("relate", src_id=guess, dst_id=cat, edge_type="derived_from", weight=0.5, metadata={"why": "猫"})
    [link] = await call("get_relations", node_id=cat, direction="in")
    assert (link["source"], link["confidence"], link["reason"]) == (guess, 0.5, '{"why":"猫"}')
    assert await call("get_relations", node_id=cat) == []
    assert (await call("reflect", aspect="relations"))["types"] == {"derived_from": 1}
    await call("unrelate", src_id=guess, dst_id=cat)
    assert await call("get_relations", node_id=guess) == []
    assert await call("forget", node_ids=[bike, "missing"]) == {"forgotten": [bike], "not_found": ["missing"]}
    assert (await call("restore", node_ids=[bike]))["restored"] == [bike]
    await call("forget", node_ids=bike, hard=True)
    assert (await call("restore", node_ids=[bike]))["not_found"] == [bike]

    copy, stale = space.remember(CAT, ref="again"), space.remember("Old news.", expires_at="2020-01-01")
    assert (await call("merge", node_ids=[cat, copy], keep=cat))["absorbed"] == [copy]
    third = space.remember(CAT, ref="once more")
    assert await call("compact", auto_merge=True) == {"expired": [stale], "merged": [{"id": cat, "absorbed": [third]}]}
    assert (await call("reflect"))["kinds"] == {"note": 1, "hypothesis": 1}
    assert (await call("reflect", aspect="hot_topics"))["rows"][0]["items"][0]["id"] == cat
    assert (await call("reflect", aspect="connections", bucket="ingest"))["rows"] == []

    before, transcript = space.state()["memories"], f"[user] {DECISION}\n\n[assistant] OK."
    [suggested] = await call("auto_remember", transcript=transcript, include_reasons=False)
    assert (suggested["text"], "reasons" in suggested) == (DECISION, False)
    assert "migrations" in (await call("save_candidates", transcript=transcript))["block"]
    assert space.state()["memories"] == before


async def work_and_persona(call, space):
    value = (await call("declare_value", content="Be honest about what was not tested."))["id"]
    aim = (await call("declare_intention", content="Make the suite reliable.", parent_value_id=value))["id"]
    promise = (await call("declare_commitment", content="Fix the flaky tests this week.", parent_intention_id=aim))[
        "id"
    ]
    assert "no memory" in await call.refusal("declare_commitment", content="Orphan.", parent_intention_id="missing")
    first, second, third = [
        (await call("commit", content=f"Fix test {name}.", parent_id=promise))["id"] for name in "ABC"
    ]
    style = space.remember("Speaks briefly.", source="style")
    persona = await call("inherit_persona")
    assert [ids(persona[part]) for part in ("values", "intentions", "commitments", "style")] == [
        [value],
        [aim],
        [promise],
        [style],
    ]

    await call("start", task_id=first)
    await call("depend", task_id=second, depends_on_id=first, blocking=True)
    assert {link["type"] for link in await call("get_relations", node_id=second)} == {"fulfills", "blocked_by"}
    assert ids(await call("reflect", aspect="tasks_doing")) == [first]
    outcome = (await call("complete", task_id=first, outcome="It was a race on the port."))["outcome_id"]
    await call("abandon", task_id=third, reason="The test is gone.")
    assert space.found("race on the port")[0] == outcome
    for aspect, expected in {"tasks_todo": second, "tasks_completed": first, "tasks_abandoned": third}.items():
        assert ids(await call("reflect", aspect=aspect)) == [expected]
    for question in ("What are my tasks?", "残っているタスクは？", "还有哪些任务？"):
        assert ids((await call("recall", query=question))["tasks"]) == [second]
    assert "tasks" not in await call("recall", query="What are my tasks?", auto_route=False)


async def test_every_companion_tool(instance, space):
    space.call("PATCH", "settings", time_zone="Asia/Tokyo")
    async with tools_at(instance, "/mcp/companion", space) as call:
        await buckets_and_breath(call, space)
        await reminders_and_darkroom(call, space)
        assert call.answered == set(await call.offered())


async def buckets_and_breath(call, space):
    async def breath(**arguments):
        return ids((await call("breath", **arguments))["memories"])

    cat = (await call("hold", content=CAT, tags="猫，家族, pets", domain="home", date="2026年3月14日", valence=0.9))[
        "id"
    ]
    bucket = await call("read_bucket", bucket_id=cat)
    assert (bucket["tags"], bucket["valence"]) == (["猫", "家族", "pets"], 0.9)
    assert datetime.fromisoformat(bucket["at"]) == datetime(2026, 3, 13, 15, tzinfo=UTC)
    held = await call("hold", content="My cat Komugi sleeps on the printer.", pinned=True, title="Printer")
    pinned = held["id"]
    assert held["nearest"]["id"] == cat
    whisper = (await call("hold", content="I felt at home today.", whisper=True))["id"]
    feeling = (await call("hold", content="That name makes me smile.", feel=True, source_bucket=cat))["id"]
    grown = (await call("grow", content="We walked to Enoshima and ate shirasu."))["id"]
    assert (await call("grow", content="thanks!", auto=True))["candidate"]["decision"] == "skip"

    assert await breath(query=ASK_CAT, max_results=1) == [cat]
    assert await breath(query="printer", domain="home") == [cat]
    for day in ("2026-03-14", "2026.03.14", "2026年3月14日"):
        assert await breath(date=day) == [cat]
    assert await breath(date="2026-03-13") == []
    assert "not a date" in await call.refusal("breath", date="whenever")
    assert (await breath(domain="whisper"), await breath(domain="feel")) == ([whisper], [feeling, whisper])
    space.state()  # waits for the field to move
    assert await breath() == [pinned, cat, grown]  # the one that was recalled is the livelier
    assert CAT in await call("breath", query=ASK_CAT, surface="auto")
    assert list((await call("breath", domain="daily_impression")).values()) == [[]]

    fact = (await call("profile_fact", fact="The user likes whitebait.", evidence_bucket_id=grown, predicate="likes"))[
        "id"
    ]
    assert "no memory" in await call.refusal("profile_fact", fact="The user is tall.", evidence_bucket_id="missing")
    assert await breath(query="Enoshima", max_results=1) == [grown, fact]
    assert await breath(query="Enoshima", max_results=1, retrieval_mode="bucket") == [grown]
    page = await call("introspection", limit=2, offset=1, created_from="2020-01-01")
    assert (ids(page["memories"]), page["total"]) == ([grown, cat], 3)
    assert (await call("introspection", created_date="2026-03-14"))["total"] == 0

    mine = (await call("comment_bucket", bucket_id=cat, content="She is three now."))["id"]
    theirs = space.call("POST", f"memories/{cat}/comments", text="Four.", author="Mika")["id"]
    await call("delete_bucket_comment", bucket_id=cat, comment_id=mine)
    assert "someone else's" in await call.refusal("delete_bucket_comment", bucket_id=cat, comment_id=theirs)
    await call("trace", bucket_id=cat, name="Her name", tags="cat", resolved=1, protected=1, valence=0)
    bucket = await call("read_bucket", bucket_id=cat)
    assert [bucket[name] for name in ("title", "tags", "resolved", "protected", "valence", "text")] == [
        "Her name",
        ["cat"],
        True,
        True,
        0,
        CAT,
    ]
    assert ids(bucket["comments"]) == [feeling, theirs]
    await call("trace", bucket_id=pinned, delete=True)
    light = await call("list_buckets_light")
    assert (pinned in ids(light["buckets"]), "Komugi" in str(light)) == (False, False)
    await call("trace", bucket_id=pinned, restore=True, pinned=0)
    pulse = await call("pulse")
    assert (pulse["memories"], pulse["pinned"], pulse["resolved"]) == (5, 0, 1)

    huge = space.remember("猫" * 5000, pinned=True)
    shown = (await call("breath", max_tokens=400))["memories"]
    assert (shown[0]["id"], shown[0]["shortened"], grown in ids(shown)) == (huge, True, True)
    assert sum(estimate_tokens(item["text"]) for item in shown) < 400


async def reminders_and_darkroom(call, space):
    reminder = (await call("reminder_create", title="Vet", content="Book the vet", repeat_rule="daily"))["id"]
    core = (await call("hold", content="I am Haru, and I keep my word.", tags="self_anchor"))["id"]
    handoff = await call("breath", is_session_start=True)
    assert ("Book the vet" in handoff, "I am Haru" in handoff) == (True, True)
    assert ids((await call("breath", domain="自我"))["memories"]) == [core]
    assert core not in space.found("Haru keeps her word")
    await call("reminder_update", reminder_id=reminder, snooze_minutes=90, daily_limit=0)
    [listed] = (await call("reminder_list"))["items"]
    assert (listed["daily_limit"], listed["title"], (await call("reminder_list", status="due"))["total"]) == (
        0,
        "Vet",
        0,
    )

    first = await call("darkroom_enter", note="An unfinished thought.", tags="a,b")
    assert (await call("darkroom_view"))["note"] == "An unfinished thought."
    second = await call("darkroom_enter", note="A locked thought.", new_room=False, lock_for="6h")
    assert (second["room_id"], second["number"]) == (first["room_id"], 2)
    assert "thought" not in str([first, second, await call("darkroom_view"), await call("darkroom_rooms")])
    assert "Nothing was deleted" in await call.refusal("darkroom_delete", room_id=first["room_id"])
    await call("darkroom_delete", room_id=first["room_id"], confirm="DELETE")
    assert (await call("darkroom_rooms", visibility="all"))["total"] == 0


async def test_no_tool_brings_up_what_is_excluded_or_secret_unless_it_is_asked_for(instance, space):
    key = "sk-" + "proj-" + "Zq7Xw2Lm9Rt4Vb8Nc3Hd6Jf1Kg5Ps0Ya" * 2
    cat = space.remember(CAT)
    sorts = [{"kind": kind} for kind in ("note", "task", "value", "intention", "commitment", "whisper", "self")]
    for number, fields in enumerate([*sorts, {"pinned": True}, {"source": "style"}]):
        fields = fields | {"at": "2026-03-14", "links": [{"target": cat}]}
        hidden = space.remember(f"My cat has zqxitis {number}.", title="zqxitis", tags=["health"], **fields)
        space.remember(f"Locker {number} opens with {key} for now.", **fields)
    space.call("POST", f"memories/{hidden}/comments", text="zqxitis worries me.", kind="feel")
    space.call("POST", "feedback", query="cat", used=[cat, hidden])
    space.call("PATCH", "settings", excluded_tags=["health"])
    breaths = [{}, {"date": "2026-03-14"}, {"domain": "feel"}, {"domain": "self_anchor"}, {"is_session_start": True}]
    async with tools_at(instance, "/mcp/companion", space) as call:
        told = [await call("breath", **arguments) for arguments in breaths]
        told += [await call(name) for name in ("pulse", "introspection", "list_buckets_light")]
        told += [await call("breath", query="Komugi", max_results=1, related_per_memory=10)]
        told += [await call(name, content=f"My cat has a cough, {name}.") for name in ("hold", "grow")]
        assert "zqxitis" in str(await call("breath", query="zqxitis"))
        assert key in str(await call("breath", query="locker"))
    async with tools_at(instance, "/mcp/agent", space) as call:
        aspects = (await call.offered())["reflect"].input_schema["properties"]["aspect"]["enum"]
        told += [await call("reflect", aspect=aspect) for aspect in aspects]
        told += [await call("explore", query="cat", mode=mode) for mode in ("serendipity", "dormant")]
    assert [each for each in told if "zqxitis" in str(each) or key[:20] in str(each)] == []
    assert all("opens with [secret]" in str(told[index]) for index in (0, 1, 2, 3, 5, 6, 8))
