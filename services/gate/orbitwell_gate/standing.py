"""Which standing facts become cards, and what the model is told that memory has done."""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from orbitwell_common.domain.clock import is_midnight
from orbitwell_common.domain.facts import ORDERS, Sort
from orbitwell_common.messages.ambient import Slot
from orbitwell_common.messages.finding import Act, Offered
from orbitwell_common.text.tokens import estimate_tokens, shorten
from orbitwell_gate.admission import Audience
from orbitwell_gate.slots import Pick

BEARS = 0.35
"""The confidence that a fact needs to be shown for a prompt."""
_MOST, _MOST_BESIDE_EVIDENCE, _MOST_ORDERS, _MOST_CARDS = 3, 1, 2, 4
# A task is often under several rules at once, and breaking any of them costs the user a correction.
_MOST_OF_WORK = 5
_NOTES: dict[Sort | None, str] = {"cause": "cause of an earlier failure", "unfinished": "left unfinished"}
# A further fact needs this share of the confidence of the best of its kind.
_FURTHER = 0.5
# In tokens: the text of one card of the opening, and its date.
_OPENING_CARD, _DATE = 70, 5


def bearing(offered: Sequence[Offered], audience: Audience, *, beside_evidence: bool) -> list[Pick]:
    """Instructions for this kind of request have places of their own, however many tastes bear on it."""
    fit = [each for each in offered if _may_show(each, audience) and not audience.repeat(each.excerpt.id)]

    def best(among: list[Offered], most: int) -> list[Offered]:
        chances = [(each.confidence or 0.0) * audience.novelty(each.excerpt.id) for each in among]
        least = max(BEARS, _FURTHER * max(chances, default=0.0))
        return [each for each, chance in zip(among, chances, strict=True) if chance >= least][:most]

    of_work = [
        pick
        for each in best([each for each in fit if each.of_work], _MOST_OF_WORK)
        for pick in _picks("bearing", each, audience)
    ]
    fit = [each for each in fit if not each.of_work]
    chosen = best([each for each in fit if each.sort in ORDERS], 1 if beside_evidence else _MOST_ORDERS)
    room = _MOST_BESIDE_EVIDENCE if beside_evidence else _MOST - (len(chosen) > 1)
    chosen += best([each for each in fit if each.sort not in ORDERS], room)
    picks: list[Pick] = []
    for each in chosen:
        own = list(_picks("bearing", each, audience))
        picks += own if len(picks) + len(own) <= _MOST_CARDS else []
    return [*of_work, *picks]


def opening(offered: Sequence[Offered], audience: Audience, tokens: int, slot: Slot = "opening") -> list[Pick]:
    """What fits is chosen first, and what the model has already is then left out, so that nothing trickles in later."""
    picks: list[Pick] = []
    for each in (each for each in offered if not audience.bar(each.excerpt)):
        short = replace(each, excerpt=replace(each.excerpt, text=shorten(each.excerpt.text, _OPENING_CARD)))
        own = list(_picks(slot, short, audience))
        if (size := sum(estimate_tokens(pick.excerpt.text) + _DATE for pick in own)) <= tokens:
            tokens -= size
            seen = slot == "opening" and (each.fact in audience.opened or each.excerpt.id in audience.visible)
            picks += [] if seen else own
    return picks


def _may_show(offered: Offered, audience: Audience) -> bool:
    return not audience.bar(offered.excerpt) and offered.fact not in audience.opened


def _picks(slot: Slot, offered: Offered, audience: Audience) -> Iterator[Pick]:
    """A fact that may have changed comes after the newer one."""
    notes = (
        "may be about someone else" if offered.of_another else None,
        "may have changed since" if offered.news else _NOTES.get(offered.sort),
    )
    note = ", ".join(filter(None, notes)) or None
    if offered.news and not audience.bar(offered.news) and not audience.repeat(offered.news.id):
        yield Pick(slot, offered.news, offered.confidence)
    yield Pick(slot, offered.excerpt, offered.confidence, note=note, facts=(offered.fact,), wording=offered.wording)


def told(act: Act, zone: ZoneInfo) -> str:
    if act.verb == "remember":
        return (
            "What the user asks to have remembered in this message is being kept, except secrets and private passages."
        )
    if act.due:
        due = act.due.astimezone(zone).strftime("%A %Y-%m-%d" if is_midnight(act.due, zone) else "%A %Y-%m-%d %H:%M")
        return f"A reminder is being set for {due}. It comes up once, in the first chat after that, and sends no alert."
    if not act.hidden:
        return "Memory found nothing that the user could mean it to forget. It will not bring up this message."
    return (
        f"Earlier messages or notes that are being hidden and will not be brought up again: {len(act.hidden)}. "
        "Nothing else is, and nothing is erased. The user can see, erase or restore them in Orbitwell's dashboard."
    )
