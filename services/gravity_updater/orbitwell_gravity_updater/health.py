"""What the field's metrics are told."""

from collections.abc import Iterable

from orbitwell_common.events.field import FeedbackGiven, FieldMoved
from orbitwell_common.runtime.host import Caused
from orbitwell_common.telemetry import metrics


def count_feedback(given: FeedbackGiven) -> None:
    metrics.FEEDBACK.labels("hinted" if given.weak else "used").inc(len(given.used))
    metrics.FEEDBACK.labels("wrong").inc(len(given.wrong))


def count_steps(outputs: Iterable[Caused]) -> None:
    for body in (body for each in outputs if isinstance(each.event, FieldMoved) for body in each.event.bodies):
        metrics.MASS.observe(body.mass)
        metrics.DISPLACEMENT.observe(sum(abs(pull.displacement) for pull in body.pulls))
