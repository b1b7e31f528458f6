"""Times several things in turn, so that the machine's noise falls on all of them alike."""

import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def medians(*actions: Callable[[], object], rounds: int) -> list[float]:
    """The median milliseconds of each action. Their order is shuffled, so that none always goes first."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for index in random.sample(range(len(actions)), len(actions)):
            times[index].append(milliseconds(actions[index]))
    return list(map(median, times))


@contextmanager
def on_one_core() -> Iterator[None]:
    """Where the scheduler puts a child process moves its times by several percent. Only Linux can pin."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    _run_on({max(cores)})
    try:
        yield
    finally:
        _run_on(cores)


def _run_on(cores: set[int]) -> None:
    for thread in threading.enumerate():
        os.sched_setaffinity(thread.native_id or 0, cores)
