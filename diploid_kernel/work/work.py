"""A chat's background work. The journal has all of it; only what was started in this process is ever run."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from ..chat.request import Audience, Request
from ..errand import Errand
from ..errors import DiploidError, UsageError, suggest
from ..journal.journal import Journal
from ..journal.turn import Turn
from ..journal.work import Work
from ..loop import background_loop
from ..rpc import Json
from ..settings.schema import WORK_LIMITS
from ..views.view import View
from ..wording import clip, duration
from . import timing
from .courier import Courier
from .messages import briefing

if TYPE_CHECKING:
    from ..chat.chat import Chat

_TICK = 0.25
_RESULT_LIMIT = 100_000


@dataclass
class Live:
    """What a piece of work has in this process."""

    work: Work
    journal: Journal
    origin: Audience  # where it was started, and so where it shows
    request: Request  # unmasked
    check: tuple[str, str] = ("", "")
    running: "asyncio.Task[None] | None" = None
    shown_by: Errand | None = None
    # For a `--background` cell, whose turn joins the conversation in place of a report on it.
    join: Callable[[Turn], Awaitable[None]] | None = None
    owner: object = None  # an Agent, which would close if it were collected


class Background:
    def __init__(self, chat: "Chat") -> None:
        self.chat = chat
        self.live: dict[tuple[Journal, str], Live] = {}
        self.courier = Courier(self)
        self._clock: asyncio.Task[None] | None = None
        self._news = asyncio.Event()

    @property
    def limits(self) -> Json:
        return {**WORK_LIMITS, **self.chat.settings.work}

    @property
    def all(self) -> dict[str, Work]:
        return self.chat.journal.state.work

    def get(self, id: str) -> Work:
        if id.lower() not in self.all:
            raise UsageError(f"There is no work {id}. {suggest(id, self.all, otherwise='See /subagents.')}")
        return self.all[id.lower()]

    def live_of(self, work: Work) -> Live | None:
        return self.live.get((self.chat.journal, work.id))

    def poke(self) -> None:
        self._news.set()

    def here(self) -> list[Live]:
        """That of another identity waits until it is back."""
        return [live for live in self.live.values() if live.journal is self.chat.journal]

    def unfinished(self) -> Iterator[Work]:
        """What an earlier process left. A dispatch simply goes on waiting."""
        for work in self.chat.journal.state.unsettled.values():
            is_left = work.status != "draft" and (work.kind, work.status) != ("dispatch", "waiting")
            if is_left and work.kind != "continue" and not work.plan and not self.live_of(work):
                yield work

    def add(self, kind: str, request: Request, origin: Audience, **fields: Any) -> Live:
        if not request.text.strip():
            raise UsageError(f"The {kind} needs some words. See /help.")
        is_armed = fields.get("status") != "draft"
        if (
            is_armed
            and "plan" not in fields
            and sum(not live.work.plan for live in self.live.values()) >= self.limits["pending"]
        ):
            raise UsageError(f"{self.limits['pending']} pieces of work are pending. /stop some, or raise work.pending.")
        id, journal = f"{kind}-{len(self.all) + 1}", self.chat.journal
        self._write(journal, id, kind=kind, text=request.text, **fields)
        live = Live(self.all[id], journal, origin, request, (fields.get("check", ""), fields.get("assertion", "")))
        return self.arm(live) if is_armed else live

    def arm(self, live: Live) -> Live:
        self.live[live.journal, live.work.id] = live
        if not self._clock or self._clock.done():
            self._clock = asyncio.ensure_future(self._keep_time())
        self._news.set()
        return live

    def update(self, live: Live, **fields: Any) -> None:
        self._write(live.journal, live.work.id, **fields)
        if live.work.told and not live.work.is_open:
            self.live.pop((live.journal, live.work.id), None)
        self._news.set()

    def steps(self, plan: Work) -> list[Work]:
        return [work for work in self.all.values() if work.plan == plan.id]

    def revived(self, work: Work, origin: Audience) -> Live:
        """With what it had, or else with what the journal has."""
        check = (work.check, work.assertion)
        live = self.live_of(work) or Live(work, self.chat.journal, origin, Request(work.text), check)
        live.origin, live.shown_by = origin, None
        return live

    async def stop(self, work: Work, origin: Audience) -> None:
        for each in (*self.steps(work), work):
            live = self.live_of(each) or self.revived(each, origin)
            if live.running:
                live.running.cancel()
                await asyncio.wait([live.running])
            if each.is_open or not each.told:
                self.update(live, status="stopped" if each.is_open else each.status, told=True)

    async def settle(self) -> None:
        """Wait for the tasks and plans, and for the turns that tell of them."""
        while self.courier.is_busy or any(self._ends_by_itself(live) for live in self.here()):
            await asyncio.sleep(0.01)
        self.chat.boards.flush()

    def continue_later(self, turn: Turn, seconds: float) -> None:
        assert self.chat.running
        self.add(
            "continue", Request(str(turn.number)), self.chat.running.audience, by="plugin", due=time.time() + seconds
        )

    def wake_for_plugin(self, message: str, seconds: float) -> str:
        async def add() -> str:
            return now()

        def now() -> str:
            origin = self.chat.running.audience if self.chat.running else Errand(self.chat, View())
            return self.add("wake", Request(message), origin, by="plugin", due=time.time() + seconds).work.id

        if asyncio._get_running_loop() is background_loop():
            return now()
        return asyncio.run_coroutine_threadsafe(add(), background_loop()).result()

    async def close(self) -> None:
        """The journal is left as it is, so that what was under way is listed as unfinished."""
        tasks = [task for task in (self._clock, *(live.running for live in self.live.values())) if task]
        self.live.clear()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, self.courier.close(), return_exceptions=True)

    def _ends_by_itself(self, live: Live) -> bool:
        work = live.work
        if work.is_open and work.kind != "continue":
            return work.kind in ("task", "plan")
        return not self.courier.holds_back(work)

    def _write(self, journal: Journal, id: str, **fields: Any) -> None:
        masker = self.chat.masker()
        if "result" in fields:
            fields["result"] = clip(masker.data(fields["result"]), _RESULT_LIMIT)
        journal.write({"type": "work", "id": id, **masker.value(fields)})
        if journal is self.chat.journal and ("status" in fields or "kind" in fields):
            self.chat.plugins.tell("on_work", work=journal.state.work[id])
        self.chat.boards.changed()

    async def _keep_time(self) -> None:
        while self.live:
            self._news.clear()
            for live in self.here():
                if live.work.status == "waiting" and live.work.kind == "task":
                    self._start_if_ready(live)
                elif live.work.status == "running" and live.work.kind == "plan":
                    self._end_if_done(live)
            self.courier.look()
            alarm = asyncio.get_running_loop().call_later(_TICK, self._news.set)
            await self._news.wait()
            alarm.cancel()

    def _start_if_ready(self, live: Live) -> None:
        needed = [self.all[id] for id in live.work.needs]
        if failed := next((each for each in needed if not each.is_open and not _has_succeeded(each)), None):
            self.update(live, status="blocked", result=f"It needs {failed.step}, which did not succeed.", told=True)
        elif not any(each.is_open for each in needed) and self._has_room:
            self.update(live, status="running")
            live.running = asyncio.ensure_future(self._run(live, briefing(needed)))

    @property
    def _has_room(self) -> bool:
        return bool(sum(bool(each.running) for each in self.live.values()) < self.limits["subagents"])

    def _end_if_done(self, live: Live) -> None:
        if not any(step.is_open for step in self.steps(live.work)):
            self.update(live, status="finished" if all(map(_has_succeeded, self.steps(live.work))) else "failed")

    async def _run(self, live: Live, context: list[str]) -> None:
        from .task import Ending, Task, TaskChat

        work, origin, ending = live.work, live.origin, Ending()
        errand = origin.sequel(text=bool(live.join))
        errand.label = work.id
        errand.on_interrupt = lambda: live.running and live.running.cancel()
        try:
            await self.chat.plugins.guard("before_work", work=work)
            child = TaskChat.of(self.chat, work.id, itself=bool(live.join))
            task = Task(child, lambda: self.limits | work.limits, *live.check)
            ending = task.ending
            turn = await task.respond(replace(live.request, context=[*live.request.context, *context]), errand)
            if live.join and turn.stop_reason == "end_turn":
                await live.join(turn)
            if live.join and live.origin is not origin:  # its cell has been run again meanwhile
                (again := live.origin.sequel()).begin(turn)
                again.finish()
        except DiploidError as error:
            ending.status, ending.result = "failed", ending.result or str(error)
        except asyncio.CancelledError:
            ending.status = "stopped"
        finally:
            errand.finish()
            live.running = None
        if (live.journal, work.id) in self.live:
            is_told = bool(live.join or work.plan or ending.status == "stopped")
            self.update(live, **asdict(ending), told=is_told)


def _has_succeeded(work: Work) -> bool:
    return work.status == "finished" and work.verified is not False


def standing(work: Work, background: Background) -> str:
    """In a few words."""
    if work.status == "draft":
        return "not started"
    live = background.live_of(work)
    if work.is_open and not live and work.kind != "dispatch":
        return "unfinished"
    if work.status == "waiting" and work.kind == "wake":
        return timing.describe(work) + " · held back" * background.courier.holds_back(work)
    check = {True: "verified", False: "check failed", None: ""}[work.verified]
    untold = not work.is_open and not work.told and (not live or background.courier.holds_back(work))
    facts = (work.status, check, work.seconds and duration(work.seconds), work.tokens and work.spent)
    return " · ".join(str(fact) for fact in (*facts, untold and "the agent has not been told") if fact)
