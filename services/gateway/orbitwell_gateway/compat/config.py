"""`/api/config`: reading and changing the gateway's settings while it runs."""

from orbitwell_common.domain.errors import Malformed
from orbitwell_gateway.chat.config import ChatConfig
from orbitwell_gateway.chat.live_config import LiveConfig
from orbitwell_gateway.chat.protocols.base import Json
from orbitwell_gateway.http.callers import Visit


async def show(settings: LiveConfig, visit: Visit, _fields: Json) -> Json:
    visit.caller.require_owner()
    return {"gateway": settings.configured, "overridden": [f"gateway.{name}" for name in settings.overridden]}


async def change(settings: LiveConfig, visit: Visit, fields: Json) -> Json:
    visit.caller.require_owner()
    # What `show` gives can be sent back as it is.
    if others := sorted(fields.keys() - {"gateway", "overridden"}):
        raise Malformed(f"`{others[0][:64]}` is not a section that can be changed here. Only `gateway` is.")
    if not isinstance(changes := fields.get("gateway"), dict):
        raise Malformed('Send the settings to change as {"gateway": {"name": value}}.')
    if unknown := [
        name for name, value in changes.items() if value is None and name not in ChatConfig.__struct_fields__
    ]:
        raise Malformed(f"`gateway.{unknown[0][:64]}` is not a setting.")
    await settings.change(changes)
    return {
        "ok": True,
        "updated": [f"gateway.{name}" for name in changes],
        "gateway_hot_reloaded": True,
        "saved_to": "key-value store",
    }
