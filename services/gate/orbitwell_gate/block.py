"""Writing the block: cards under their slots, then the manifest, within a budget of tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

from msgspec.structs import replace as edited

from orbitwell_common.domain.patches import shared_fields
from orbitwell_common.messages.ambient import Card, Slot
from orbitwell_common.messages.finding import Excerpt
from orbitwell_common.text.block import CLOSING, MARKER, OPENING, plain
from orbitwell_common.text.dates import age_in_words
from orbitwell_common.text.tokens import estimate_tokens, shorten
from orbitwell_gate.slots import Pick

_HEADINGS: dict[Slot, str] = {
    "direct": "Direct",
    "lensing": "Lensing (has helped with similar prompts)",
    "association": "Associations (linked to a direct card; not evidence)",
    "contradiction": "Contradictions",
    "persona": "Persona (a stated value or intention)",
    "dormant": "Dormant (long unused; may be out of date)",
}
# Tokens for the text of a direct memory, of a quoted turn, and of anything that accompanies them.
_MEMORY, _QUOTE, _SUMMARY = 320, 140, 70
_SHORTEST = 20


@dataclass(frozen=True)
class Block:
    text: str = ""
    cards: tuple[Card, ...] = ()
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Writer:
    now: datetime
    zone: ZoneInfo
    contradicting: set[frozenset[str | None]]
    max_cards: int | None = None
    max_chars: int | None = None

    def write(self, picks: Sequence[Pick], max_tokens: int) -> Block:
        """A card that does not fit is dropped whole. None may take so much that the other direct ones have no room."""
        direct = sum(pick.slot == "direct" for pick in picks)
        share = max(_SHORTEST, (max_tokens - 60) // max(direct, 1) - 45)
        kept: list[Pick] = []
        for pick in picks:
            if len(kept) == self.max_cards:
                break
            ids = [each.excerpt.id for each in kept if each.slot == "direct"]
            if pick.slot == "direct" or (ids and pick.beside in (None, *ids)):
                size = _SUMMARY if pick.slot != "direct" else _QUOTE if pick.excerpt.layer == "turn" else _MEMORY
                text = shorten(pick.excerpt.text, min(size, share))
                if self.max_chars and len(text) > self.max_chars:
                    text = text[: self.max_chars - 1] + "…"
                short = replace(pick, excerpt=edited(pick.excerpt, text=text))
                bare = replace(short, origin=None, excerpt=edited(short.excerpt, comment=None))
                fitting = (each for each in (short, bare) if estimate_tokens(self._text([*kept, each])) <= max_tokens)
                kept += [each] if (each := next(fitting, None)) else []
        kept.sort(key=lambda pick: get_args(Slot).index(pick.slot))
        cards = tuple(
            Card(
                **shared_fields(pick.excerpt, Card),
                slot=pick.slot,
                confidence=pick.confidence,
                note="; ".join(self._notes(pick, kept)) or None,
            )
            for pick in kept
        )
        sources = dict.fromkeys(id for pick in kept for id in _quoted(pick))
        return Block(self._text(kept), cards, tuple(sources)) if kept else Block()

    def _text(self, picks: Sequence[Pick]) -> str:
        lines, manifest = [OPENING, MARKER], []
        for slot in get_args(Slot):
            if own := [pick for pick in picks if pick.slot == slot]:
                lines.append(_HEADINGS[slot])
                manifest.append(f"{slot}={','.join(pick.excerpt.id for pick in own)}")
            for number, pick in enumerate(own, 1):
                label = ", ".join([*self._provenance(pick.excerpt), *self._notes(pick, picks)])
                lines.append(f"{f'{number}.' if slot == 'direct' else '-'} [{label}] {_body(pick.excerpt)}")
                if pick.origin and pick.origin.path == ("derived_from",):
                    lines.append(f"   derived from: {shorten(plain(pick.origin.excerpt.text), _SUMMARY)}")
                if pick.excerpt.comment and slot == "direct":
                    lines.append(f"   later comment, not evidence: {shorten(plain(pick.excerpt.comment), _SUMMARY)}")
        return "\n".join([*lines, f"<!-- ambient-ids {' '.join(manifest)} -->", CLOSING])

    def _provenance(self, excerpt: Excerpt) -> list[str]:
        local = excerpt.at.astimezone(self.zone)
        age = age_in_words((self.now.astimezone(self.zone).date() - local.date()).days)
        if excerpt.layer == "turn":
            return [f"{_label(excerpt.speaker or excerpt.role or '')} said", f"{local:%Y-%m-%d %H:%M}", age]
        doubt = [f"certainty {excerpt.certainty:.2f}"] if excerpt.certainty < 1 else []
        return [f"memory from {_label(excerpt.source or '')}", f"{local:%Y-%m-%d}", age, *doubt]

    def _notes(self, pick: Pick, picks: Sequence[Pick]) -> list[str]:
        numbers = {each.excerpt.id: n for n, each in enumerate((p for p in picks if p.slot == "direct"), 1)}
        notes = [f"contradicts {n}" for id, n in numbers.items() if {id, pick.excerpt.id} in self.contradicting]
        if pick.slot == "association" and pick.beside:
            notes.append(f"from {numbers[pick.beside]} by {' then '.join(map(_label, pick.path))}")
        if pick.note:
            notes.append(pick.note)
        if pick.excerpt.superseded:
            notes.append("no longer current")
        if pick.origin and pick.origin.path == ("supersedes",):
            notes.append(f"replaces a memory of {pick.origin.excerpt.at.astimezone(self.zone):%Y-%m-%d}")
        return notes


def _quoted(pick: Pick) -> list[str]:
    ids = [pick.excerpt.id]
    if pick.origin and pick.origin.path == ("derived_from",):
        ids.append(pick.origin.excerpt.id)
    if pick.excerpt.comment and pick.excerpt.comment_id and pick.slot == "direct":
        ids.append(pick.excerpt.comment_id)
    return ids


def _label(text: str) -> str:
    return re.sub(r"[\[\],]", " ", plain(text[:40]))


def _body(excerpt: Excerpt) -> str:
    if excerpt.layer == "turn":
        return f"“{plain(excerpt.text)}”"
    return (
        f"{shorten(plain(excerpt.title), _SHORTEST)}: {plain(excerpt.text)}" if excerpt.title else plain(excerpt.text)
    )
