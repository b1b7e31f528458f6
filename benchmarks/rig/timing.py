"""Times several things in turn, so that the machine's noise falls on all of them alike."""

import time
from collections.abc import Callable
from statistics import median


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def medians(*actions: Callable[[], object], rounds: int) -> list[float]:
    """The median milliseconds of each action."""
    times = [[milliseconds(action) for action in actions] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]
