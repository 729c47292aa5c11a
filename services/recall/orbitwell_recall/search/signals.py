"""What speaks for each candidate, as numbers that mean the same in a store of any size."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.domain.records import Turn
from orbitwell_common.text.terms import fold, term_id, terms
from orbitwell_recall.projection.entries import Entry
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search import concepts
from orbitwell_recall.search.candidates import Floats, Pool, concept_marks
from orbitwell_recall.search.query import ParsedQuery, Unit

Signals = dict[str, Floats]
_Turns = Mapping[int, Turn]
"""The candidates that are turns, by their rows."""

# BM25's saturation, and its share of length normalisation.
_K1, _B = 1.2, 0.5
# A whole text repeats its words more than a moment does, so they saturate sooner.
_WHOLE_K1 = 0.7
# Among texts of this many terms, `rare_words` has half its full strength.
_LONG = 100
# How well a unit is met by its character alone, by another word for it, and by the concept that it falls under.
_ALONE, _SYNONYM, _BROADER = 0.6, 0.9, 0.4
# People tell of a day for about a week after it.
_RETOLD = timedelta(days=7)
_SIEVE = 4096
# In characters.
_LONG_REPLY = 300


class _Counts:
    """How often each candidate holds each of some terms."""

    def __init__(self, packed: Sequence[bytes], wanted: Iterable[str]) -> None:
        ordered = sorted(set(wanted), key=term_id)
        self._columns = {term: column for column, term in enumerate(ordered)}
        self.lengths = np.fromiter(map(len, packed), np.intp, len(packed)) // 8
        ids, held = np.array([term_id(term) for term in ordered], np.int64), np.frombuffer(b"".join(packed), "<i8")
        # Nearly all that they hold is not wanted, and its last bits show that sooner than a search would.
        maybe = np.zeros(_SIEVE, bool)
        maybe[ids % _SIEVE] = True
        places = np.flatnonzero(maybe[held & (_SIEVE - 1)])
        columns = np.minimum(ids.searchsorted(held[places]), len(ids) - 1)
        rows = self.lengths.cumsum().searchsorted(places, "right")
        cells = (rows * len(ids) + columns)[ids[columns] == held[places]]
        self._counts = np.bincount(cells, minlength=len(packed) * len(ids)).reshape(len(packed), len(ids))

    def of(self, terms: Iterable[str]) -> NDArray[np.intp]:
        return self._counts[:, [self._columns[term] for term in terms]]

    def any(self, terms: Sequence[str]) -> Floats:
        return np.asarray(self.of(terms).any(axis=1), float) if terms else np.zeros(len(self.lengths))

    def best(self, options: Sequence[Sequence[tuple[str, float]]]) -> Floats:
        """A column for each list of options: the greatest strength among the terms that the candidate holds."""
        if not options:
            return np.zeros((len(self.lengths), 0))
        flat = [option for listed in options for option in (*listed, (concepts.ASKS, 0.0))]
        strengths = (self.of(term for term, _ in flat) > 0) * np.array([strength for _, strength in flat])
        starts = np.cumsum([0] + [len(listed) + 1 for listed in options[:-1]])
        return np.maximum.reduceat(strengths, starts, axis=1)


def measure(state: RecallState, parsed: ParsedQuery, pool: Pool, cosines: Floats, floor: float) -> Signals:
    """`cosines` and `floor` are the pool's, on the scale of the default embedder."""
    entries, size = pool.entries, len(pool.entries)
    turns = {row: state.turns[entry.id] for row, entry in enumerate(entries) if entry.conversation}
    literal, loose = [_literal(unit) for unit in parsed.units], [_loose(unit, pool) for unit in parsed.units]
    days = [mark for period in parsed.periods if period.grain == "day" for mark in concepts.marks_for_day(period)]
    wants = [concepts.answer_mark(kind) for kind in parsed.wants]
    named = [term for speaker in parsed.speakers for term in terms(speaker)]
    subjects = {
        sense.concept for unit in parsed.units for sense in unit.senses if sense.is_name
    } & concepts.RIVALS.keys()
    rivals = {subject: _marks_of(set(concepts.RIVALS[subject]) - subjects) for subject in subjects}
    counts = _Counts(
        [entry.terms[key - entry.key] for key, entry in zip(pool.keys, entries, strict=True)],
        [
            *(term for options in (*literal, *loose) for term, _ in options),
            *(*parsed.terms, *days, *wants, *named),
            *_marks_of(subjects),
            *(mark for listed in rivals.values() for mark in listed),
            *(*parsed.hints, concepts.ASKS),
        ],
    )
    weights = np.array([unit.share * _rarity(unit, pool) for unit in parsed.units])
    shares = weights / max(weights.sum(), 1e-9)
    met_literally = counts.best(literal)
    met = np.maximum(met_literally, counts.best(loose))
    known = [term for term in parsed.terms if term in pool.rarity and term not in pool.unseen]
    rarity, frequency = np.array([pool.rarity[term] for term in known]), counts.of(known)
    words = _bm25(frequency, rarity, counts.lengths / max(state.owners.term_count / max(len(state.owners), 1), 1), _K1)
    is_turn = _column(size, dict.fromkeys(turns, 1.0))
    asks = counts.any([concepts.ASKS]) * is_turn
    answers = counts.any(wants)
    signals = {
        "meaning": cosines,
        "words": words,
        "rare_words": _rare_words(entries, counts.lengths, frequency, rarity),
        "concepts": (met - met_literally) @ shares,
        "speaker": _speaker(state, parsed, turns, counts.any(named)),
        "role": _column(size, {row: -1.0 for row, turn in turns.items() if parsed.role not in (None, turn.role)}),
        "answer": answers,
        "length": is_turn * (np.log1p(counts.lengths) - 3.3),
        "asks": asks,
        "hints": np.minimum(counts.of(parsed.hints).sum(axis=1) / 3, 1.0),
        "size": np.full(size, np.log10(min(max(len(state.owners), 10), 1000) / 100)),
        "turn": is_turn,
        "another_subject": np.maximum.reduce(
            [
                np.zeros(size),
                *(counts.any(rivals[each]) * (1 - counts.any(_marks_of(subjects))) for each in subjects),
            ]
        ),
        "reply": _column(size, _replies(parsed, turns)),
        "stated": np.fromiter(map(pool.stated.__contains__, pool.keys), float, size),
    }
    signals |= _dates(state, parsed, pool, is_turn, counts.any(days))
    around, met_around = _context(state, entries, is_turn, np.maximum(cosines - floor, 0), words, met, asks)
    signals |= around | {"window": met_around["window"] @ shares, "conversation_words": met_around["group"] @ shares}
    return signals | _shortfalls(parsed, pool, weights, met, met_around["window"], answers)


def _column(size: int, values: Mapping[int, float]) -> Floats:
    """Zero in the other rows."""
    column = np.zeros(size)
    if values:
        column[list(values)] = list(values.values())
    return column


def _marks_of(names: Iterable[str]) -> list[str]:
    return [mark for concept in sorted(names) for mark in concept_marks(concepts.Sense(concept, True))]


def _literal(unit: Unit) -> list[tuple[str, float]]:
    alone = [(unit.alone, _ALONE if unit.exact and not unit.senses else _SYNONYM)] if unit.alone else []
    return [(term, 1.0) for term in unit.exact] + alone


def _loose(unit: Unit, pool: Pool) -> list[tuple[str, float]]:
    """A concept that half the store falls under says little."""
    return [
        (mark, (_SYNONYM if sense.is_name else _BROADER) * min(1.0, 0.3 + pool.rarity.get(mark, 0.0)))
        for sense in unit.senses
        for mark in concept_marks(sense)
    ]


def _rarity(unit: Unit, pool: Pool) -> float:
    return min(pool.rarity.get(term, 1.0) for term, _ in _literal(unit))


def _bm25(frequency: NDArray[np.intp], rarity: Floats, relative_lengths: Floats, k1: float) -> Floats:
    """Damped by the length of the query, so that a long one does not drown every other signal."""
    damping = k1 * (1 - _B + _B * relative_lengths)
    score = (frequency * (k1 + 1) / (frequency + damping[:, None])) @ rarity
    return np.asarray(score / max(rarity.sum(), 1.0) ** 0.25)


def _rare_words(entries: list[Entry], lengths: NDArray[np.intp], frequency: NDArray[np.intp], rarity: Floats) -> Floats:
    """BM25 of each whole text, with rarity squared, and stronger the longer the candidates are.

    A long text names its subject in one moment and answers in another. Its vectors show what kind of thing it is
    about, and hardly which, so among long texts the names must decide. Only moments in the pool are counted, which
    bounds the cost. The strength is the same for all candidates, or length itself would be rewarded.
    """
    is_first, lengths = np.ones(len(entries), bool), lengths.copy()
    for row in [row for row, entry in enumerate(entries) if len(entry.terms) > 1]:
        # The pool is in the order of its keys, so the moments of one text are adjacent.
        if row and entries[row - 1].key == entries[row].key:
            is_first[row] = False
        else:
            lengths[row] = entries[row].size
    firsts = np.flatnonzero(is_first)
    lengths = lengths[firsts]
    usual = max(float(lengths.mean()), 1.0)
    scores = _bm25(np.add.reduceat(frequency, firsts), rarity**2, lengths / usual, _WHOLE_K1)
    return np.asarray(scores[is_first.cumsum() - 1] * usual / (usual + _LONG))


def _speaker(state: RecallState, parsed: ParsedQuery, turns: _Turns, mentions: Floats) -> Floats:
    """A turn counts if a named speaker said it, the first named most; a memory, if it names one or is the user's."""
    if not parsed.speakers:
        return np.zeros(len(mentions))
    credit = {speaker: 0.5 if place else 1.0 for place, speaker in enumerate(parsed.speakers)}
    the_users = 0.7 * credit.get(fold(state.settings.user_name or ""), 0.0)
    credits = np.maximum(mentions, the_users)
    for row, turn in turns.items():
        credits[row] = credit.get(state.speaker_of(turn), 0.0)
    return credits


def _replies(parsed: ParsedQuery, turns: _Turns) -> dict[int, float]:
    """A long reply of an assistant takes up the user's words and has many moments, so it would swamp what they said."""
    return {
        row: min(len(turn.text) / _LONG_REPLY, 1.0)
        for row, turn in turns.items()
        if turn.role == "assistant" and not turn.speaker and parsed.role != "assistant"
    }


def _dates(state: RecallState, parsed: ParsedQuery, pool: Pool, is_turn: Floats, names_the_day: Floats) -> Signals:
    if not parsed.periods:
        return dict.fromkeys(("period", "retold", "names_day", "off_period"), np.zeros(len(is_turn)))
    items = [state.item(entry.id) for entry in pool.entries]
    within = np.array([any(start <= item.at < end for start, end in pool.periods) for item in items], float)
    retold = np.array([any(end <= item.at < end + _RETOLD for _, end in pool.periods) for item in items], float)
    return {
        "period": within if parsed.only_when else within * (0.3 + 0.7 * is_turn),
        "retold": retold * is_turn,
        "names_day": names_the_day,
        "off_period": is_turn * (1 - np.maximum.reduce([within, retold, names_the_day])),
    }


def _context(
    state: RecallState,
    entries: list[Entry],
    is_turn: Floats,
    closeness: Floats,
    words: Floats,
    met: Floats,
    asks: Floats,
) -> tuple[Signals, Signals]:
    """Credit from the turns around a turn, and from its conversation. A memory's context is its own moments."""
    turns = np.flatnonzero(is_turn)
    # A long turn is seen from its neighbours by its best moment.
    rows = {entries[row].key: row for row in turns[np.argsort((closeness + words)[turns], kind="stable")].tolist()}
    beside = {step: np.full(len(entries), -1) for step in (-2, -1, 1, 2)}
    for row in turns.tolist():
        for step, other in state.timeline.around(entries[row]):
            beside[step][row] = rows.get(other, -1)

    def at(values: Floats, step: int) -> Floats:
        return np.asarray(np.concatenate([values, np.zeros_like(values[:1])])[beside[step]])

    groups = [entry.conversation or -entry.key for entry in entries]
    places = dict(zip(groups, range(len(groups)), strict=True))

    def best_in_group(values: Floats) -> Floats:
        if len(places) == len(entries):
            return np.maximum(values, 0)
        group, best = np.array([places[name] for name in groups]), np.zeros(values.shape)
        np.maximum.at(best, group, values)
        return np.asarray(best[group])

    signals = {
        "asked_meaning": at(closeness * asks, -1) if rows else np.zeros(len(entries)),
        "conversation_meaning": best_in_group(closeness),
    }
    window = np.maximum.reduce([met, at(met, -1), at(met, -2), 0.7 * at(met, 1), 0.5 * at(met, 2)]) if rows else met
    return signals, {"window": window, "group": best_in_group(met)}


def _shortfalls(
    parsed: ParsedQuery, pool: Pool, weights: Floats, met: Floats, window: Floats, answers: Floats
) -> Signals:
    """What the query asks for and the candidate lacks. Ranking has no use for these; the gate has."""
    proper = np.array([unit.proper for unit in parsed.units], float)
    weighty = np.array([bool(unit.senses) or unit.proper for unit in parsed.units], float)
    unseen = np.array([pool.unseen.issuperset(term for term, _ in _literal(unit)) for unit in parsed.units], float)
    lacking = (window == 0) * weights
    own = (
        np.array([not parsed.follow_up.isdisjoint(term for term, _ in _literal(unit)) for unit in parsed.units])
        * weights
    )
    everywhere = np.ones(len(met))
    return {
        "follow_up": (met > 0) @ own / own.sum() if own.any() else everywhere,
        "unresolved": everywhere * own.any() * ((met > 0) @ (weights - own) == 0),
        "matched": np.log1p(met @ weights),
        "strongest": (met * weights / [unit.share for unit in parsed.units] * weighty).max(axis=1, initial=0),
        "lacking": np.log1p(lacking.sum(axis=1)),
        "lacking_name": np.minimum(lacking @ proper, 1.0),
        "lacking_unseen": np.log1p(lacking @ unseen),
        "lacking_answer": bool(parsed.wants) * (1 - answers),
        "personal": everywhere * bool(parsed.role or parsed.speakers),
        "about_the_past": everywhere * parsed.about_the_past,
        "names_speaker": everywhere * bool(parsed.speakers),
    }
