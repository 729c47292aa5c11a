"""What an import skipped, left out and assumed, in the words of the page."""

import re
from collections import defaultdict
from typing import Literal

from msgspec import Struct

from orbitwell_gateway.dashboard.words import Words
from orbitwell_importing.items import Skip
from orbitwell_importing.report import Report

_PART_OF_A_FILE = re.compile(r", (line|item|row|message) (\d+)")
_PLACES = 200


class Remark(Struct, frozen=True):
    """One cause, how often it was met, and where."""

    kind: str
    words: str
    count: int
    places: list[str]


def remarks(report: Report, words: Words) -> list[Remark]:
    def remark(kind: Literal["skipped", "left_out", "assumed"], said: str, count: int, places: list[str]) -> Remark:
        shown = [
            _PART_OF_A_FILE.sub(lambda at: words.say(f"import.at_{at[1]}", n=at[2]), each) for each in places[:_PLACES]
        ]
        more = [words.say("import.and_more", n=len(places) - _PLACES)] if len(places) > _PLACES else []
        return Remark(words.say(f"import.kind_{kind}"), said, count, shown + more)

    found = [remark("skipped", words.explain(cause), len(at), at) for cause, at in _by_cause(report.skips).items()]
    if unlisted := report.skipped - len(report.skips):
        found.append(remark("skipped", words.say("import.more_skips"), unlisted, []))
    withheld = _by_cause(report.withheld)
    found += [remark("left_out", words.explain(cause), n, withheld[cause]) for cause, n in report.left_out.items()]
    for notice, count in report.notices.items():
        place, _, text = notice.rpartition(": ")
        found.append(remark("assumed", words.explain(text), count, [place]))
    return found


def _by_cause(skips: list[Skip]) -> defaultdict[str, list[str]]:
    places: defaultdict[str, list[str]] = defaultdict(list)
    for skip in skips:
        places[skip.cause].append(skip.place)
    return places
