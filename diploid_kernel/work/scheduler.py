"""Starts each task once it has room and what it needs, sees it to its end, and has the courier look for news."""

import asyncio
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from ..errors import DiploidError
from ..journal.work import Work
from ..tracebacks import format_error
from .live import Live
from .messages import briefing

if TYPE_CHECKING:
    from .work import Background

_TICK = 0.25


class Scheduler:
    def __init__(self, background: "Background") -> None:
        self._background, self._chat = background, background.chat
        self._clock: asyncio.Task[None] | None = None
        self._news = asyncio.Event()

    def poke(self) -> None:
        self._news.set()
        if self._background.live and (not self._clock or self._clock.done()):
            self._clock = asyncio.ensure_future(self._keep_time())

    async def close(self) -> None:
        if self._clock:
            self._clock.cancel()
            await asyncio.wait([self._clock])

    async def _keep_time(self) -> None:
        while self._background.live:
            self._news.clear()
            for live in self._background.here():
                if live.work.status == "waiting" and live.work.kind == "task":
                    self._start_if_ready(live)
                elif live.work.status == "running" and live.work.kind == "plan":
                    self._end_if_done(live)
            self._background.courier.look()
            alarm = asyncio.get_running_loop().call_later(_TICK, self._news.set)
            await self._news.wait()
            alarm.cancel()

    def _start_if_ready(self, live: Live) -> None:
        background = self._background
        needed = [background.all[id] for id in live.work.needs]
        if failed := next((each for each in needed if not each.is_open and not each.has_succeeded), None):
            why = f"It needs {failed.step}, which did not succeed."
            background.update(live, status="blocked", result=why, told=True)
        elif not any(each.is_open for each in needed) and self._has_room():
            background.update(live, status="running")
            live.running = asyncio.ensure_future(self._run(live, needed))

    def _has_room(self) -> bool:
        running = sum(bool(each.running) for each in self._background.live.values())
        return bool(running < self._background.limits["subagents"])

    def _end_if_done(self, live: Live) -> None:
        steps = self._background.steps(live.work)
        if not any(step.is_open for step in steps):
            self._background.update(live, status="finished" if all(step.has_succeeded for step in steps) else "failed")

    async def _run(self, live: Live, needed: list[Work]) -> None:
        from .task import Ending, Task, TaskChat

        background, work, ending = self._background, live.work, Ending()
        errand = live.shown_by = live.origin.sequel(text=bool(live.join))
        errand.label = work.id
        errand.on_interrupt = lambda: live.running and live.running.cancel()
        try:
            child = TaskChat.of(self._chat, work.id, itself=bool(live.join))
            await self._chat.plugins.guard("before_work", work=work)
            context = await briefing(work, needed, self._chat)
            task = live.task = Task(child, lambda: background.limits | work.limits, *live.check)
            ending = task.ending
            turn = await task.respond(replace(live.request, context=[*live.request.context, *context]), errand)
            if live.join and turn.stop_reason == "end_turn":
                await live.join(turn)
        except Exception as error:  # or it would be running for ever
            why = str(error) if isinstance(error, DiploidError) else format_error(error)
            ending.status, ending.result = "failed", ending.result or why
        except asyncio.CancelledError:
            ending.status = "stopped"
        finally:
            live.running = live.task = live.shown_by = None
            errand.finish()
        if (live.journal, work.id) in background.live:
            is_told = bool(live.join or work.plan or ending.status == "stopped")
            background.update(live, **asdict(ending), told=is_told)
