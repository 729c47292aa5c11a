"""Draw docs/field.svg from the law itself: `pip install matplotlib`, then `python -m benchmarks.plot`."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from orbitwell_common.events.field import FeedbackGiven
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.folds.field import Field
from orbitwell_common.models.port import unit
from orbitwell_common.runtime.tables import Tables
from orbitwell_gravity_updater.law import Law
from orbitwell_gravity_updater.steps import Cause, step

_STEPS = 1000
_ANCHOR, _QUERY = np.array([[1, 0], [0.5, 0.75**0.5]], np.float32)
_RECALL = RecallPerformed("query", "", ("body",), False, (1.0,))
_USE = FeedbackGiven("query", "", ("body",), ("body",), (), False)
_LIVES: dict[str, Callable[[int], Cause]] = {
    "recalled": lambda _: _RECALL,
    "used once, then recalled": lambda number: _RECALL if number else _USE,
    "used every time": lambda _: _USE,
}


def live(cause: Callable[[int], Cause]) -> tuple[list[float], list[float]]:
    field, masses, gains = Field(Tables()), [], []
    for number in range(_STEPS):
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)
        field.move(step(field, cause(number), time, {"body": _ANCHOR, "query": _QUERY}, Law()))
        body = field.body("body")
        moved = unit(_ANCHOR + body.pulls[0].displacement * (_QUERY - _ANCHOR))
        masses.append(body.mass)
        gains.append(float((moved - _ANCHOR) @ _QUERY))
    return masses, gains


if __name__ == "__main__":
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "field"})
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    for name, cause in _LIVES.items():
        for panel, series in zip(panels, live(cause), strict=True):
            panel.semilogx(range(1, _STEPS + 1), series, label=name)
    for panel, title in zip(panels, ("Mass", "Gain in cosine, from 0.5"), strict=True):
        panel.set(
            title=title, xlabel="Times asked, an hour apart", xticks=[1, 10, 100, 1000], xticklabels=[1, 10, 100, 1000]
        )
        panel.minorticks_off()
    panels[0].legend(frameon=False)
    figure.savefig(Path("docs/field.svg"), metadata={"Date": None})
