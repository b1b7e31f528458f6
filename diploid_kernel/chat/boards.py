"""Reports that follow what they describe, such as a plugin's state or a subagent's progress."""

import asyncio
from collections import deque
from collections.abc import Callable

from .report import Report

_PACE = 0.2
_MOST = 200  # a cell that is run again leaves its old one behind


class Boards:
    def __init__(self) -> None:
        self.watchers: list[Callable[[], object]] = []
        self._followed: deque[tuple[Report, Callable[[], Report]]] = deque(maxlen=_MOST)
        self._timer: asyncio.TimerHandle | None = None

    def keep_up(self, build: Callable[[], Report]) -> Report:
        """It is built again after each change, until it is final."""
        if not (report := build()).is_final:
            self._followed.append((report, build))
        return report

    def changed(self) -> None:
        if not self._timer and (self._followed or self.watchers):
            self._timer = asyncio.get_running_loop().call_later(_PACE, self.flush)

    def flush(self) -> None:
        self._timer = None
        for entry in list(self._followed):
            report, build = entry
            report.become(build())
            if report.is_final:
                self._followed.remove(entry)
        for watcher in self.watchers:
            watcher()

    def close(self) -> None:
        self._followed.clear()
