import asyncio

import pytest
from starlette.requests import Request

from orbitwell_common.domain.errors import Malformed
from orbitwell_gateway.http import parsing


@pytest.mark.parametrize("pause", [0.01, 3600])
async def test_a_body_that_trickles_or_stalls_is_given_up(monkeypatch, pause):
    async def receive():
        await asyncio.sleep(pause)
        return {"type": "http.request", "body": b" ", "more_body": True}

    monkeypatch.setattr(parsing, "_STALL_SECONDS", 0.1)
    with pytest.raises(Malformed, match="stopped arriving"):
        await parsing.read_body(Request({"type": "http", "headers": []}, receive), 1000)
