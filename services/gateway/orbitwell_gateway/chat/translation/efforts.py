"""How hard a model thinks, which some providers count in tokens and others name."""

LEAST_BUDGET = 1024
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384}
_EFFORT_BELOW = ((4096, "low"), (16_384, "medium"))


def effort_of(budget: int) -> str:
    return next((effort for below, effort in _EFFORT_BELOW if budget < below), "high")


def budget_of(effort: str | None) -> int:
    return _BUDGETS.get(effort or "medium", _BUDGETS["high"])
