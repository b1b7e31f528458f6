"""Watches over a turn's work: the time limits, and stopping it."""

import asyncio
from collections.abc import Callable
from typing import Any

from ..errors import DiploidError, EngineTimeout
from ..settings.schema import Settings
from ..wording import duration

_TICK = 0.1


class Watch:
    def __init__(self, settings: Settings, engine: str) -> None:
        self.counting = False  # the engine has the prompt
        self._settings, self._engine = settings, engine
        self._stopping: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._waits: set[asyncio.Future[Any]] = set()
        self._working = self._silence = 0.0

    @property
    def stopped(self) -> bool:
        return self._stopping.done()

    @property
    def is_waiting(self) -> bool:
        return bool(self._waits)

    def stop(self) -> None:
        if not self.stopped:
            self._stopping.set_result(None)

    def heard(self) -> None:
        self._silence = 0

    def cancel_waits(self) -> None:
        for wait in self._waits:
            wait.cancel()

    async def off_the_clock(self, wait: asyncio.Future[Any]) -> None:
        """Wait for what is not the engine's doing, such as a person. It may end up cancelled."""
        self._waits.add(wait)
        try:
            if not self.stopped:
                await asyncio.wait([wait])
        finally:
            wait.cancel()
            self._waits.discard(wait)

    async def until_over(
        self, work: asyncio.Future[Any], trouble: Callable[[], DiploidError | None]
    ) -> DiploidError | None:
        """Return when the work is done, is to be stopped, or must fail with the error returned."""
        while True:
            try:
                await asyncio.wait([work, self._stopping], timeout=_TICK, return_when=asyncio.FIRST_COMPLETED)
            except asyncio.CancelledError:
                return None
            if work.done() or self.stopped:
                return None
            if self.counting and not self._waits:  # in ticks, so that a laptop's sleep does not count
                self._working, self._silence = self._working + _TICK, self._silence + _TICK
            if failure := self._timeout() or trouble():
                return failure

    def _timeout(self) -> EngineTimeout | None:
        if self._working > (limit := self._settings.turn_timeout):
            cause, setting = f"worked for over {duration(limit)}", "turn_timeout"
        elif self._silence > (limit := self._settings.stall_timeout):
            cause, setting = f"sent nothing for {duration(limit)}", "stall_timeout"
        else:
            return None
        advice = f"The reply so far is kept. Use /continue to go on, or raise {setting}."
        return EngineTimeout(f"{self._engine} {cause} and was stopped. {advice}")
