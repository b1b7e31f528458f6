"""A chat's background work. The journal has all of it; only what was started in this process is ever run."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

from ..chat.request import Audience, Request
from ..errand import Errand
from ..errors import JournalError, UsageError, suggest
from ..journal.journal import Journal
from ..journal.spending import Spending
from ..journal.turn import Turn
from ..journal.work import Work
from ..loop import background_loop, on_loop
from ..rpc import Json
from ..settings.schema import WORK_LIMITS
from ..views.view import View
from ..wording import clip
from .courier import Courier
from .live import Live
from .scheduler import Scheduler
from .timing import LONGEST_DELAY

if TYPE_CHECKING:
    from ..chat.chat import Chat

_RESULT_LIMIT = 100_000


class Background:
    def __init__(self, chat: "Chat") -> None:
        self.chat = chat
        self.live: dict[tuple[Journal, str], Live] = {}
        self.courier = Courier(self)
        self.scheduler = Scheduler(self)

    @property
    def limits(self) -> Json:
        return {**WORK_LIMITS, **self.chat.settings.work}

    @property
    def all(self) -> dict[str, Work]:
        return self.chat.journal.state.work

    @property
    def being_spent(self) -> Spending:
        """By the tasks that have not ended."""
        return sum((live.task.spent for live in self.here() if live.task), Spending())

    def get(self, id: str) -> Work:
        if id.lower() not in self.all:
            raise UsageError(f"There is no work {id}. {suggest(id, self.all, otherwise='See /subagents.')}")
        return self.all[id.lower()]

    def steps(self, plan: Work) -> list[Work]:
        since = takewhile(lambda work: work is not plan, reversed(self.all.values())) if plan.kind == "plan" else ()
        return [work for work in since if work.plan == plan.id][::-1]

    def newest(self, most: int, wanted: Callable[[Work], bool] | None = None) -> list[Work]:
        return list(islice(filter(wanted, reversed(self.all.values())), most))

    def live_of(self, work: Work) -> Live | None:
        return self.live.get((self.chat.journal, work.id))

    def here(self) -> list[Live]:
        """That of another identity waits until it is back."""
        return [live for live in self.live.values() if live.journal is self.chat.journal]

    def is_left(self, work: Work) -> bool:
        """Nothing will come of it by itself. A dispatch that watches nothing simply goes on waiting."""
        is_patient = work.status == "draft" or (work.takes_a_result and not work.watches)
        return not work.is_settled and not is_patient and not self.live_of(work)

    def unfinished(self) -> Iterator[Work]:
        unsettled = self.chat.journal.state.unsettled.values()
        return (work for work in unsettled if work.kind != "continue" and not work.plan and self.is_left(work))

    def add(self, kind: str, request: Request, origin: Audience, **fields: Any) -> Live:
        if not request.text.strip():
            raise UsageError(f"The {kind} needs some words. See /help.")
        is_armed, most = fields.get("status") != "draft", self.limits["pending"]
        if is_armed and "plan" not in fields and sum(not live.work.plan for live in self.live.values()) >= most:
            raise UsageError(f"{most} pieces of work are pending. /stop some, or raise work.pending.")
        id, journal = f"{kind}-{len(self.all) + 1}", self.chat.journal
        self._write(journal, id, kind=kind, text=request.text, **fields)
        live = Live(self.all[id], journal, origin, request, (fields.get("check", ""), fields.get("assertion", "")))
        return self.arm(live) if is_armed else live

    def arm(self, live: Live) -> Live:
        self.live[live.journal, live.work.id] = live
        self.scheduler.poke()
        return live

    def update(self, live: Live, **fields: Any) -> None:
        with suppress(JournalError):  # it goes out with the next write, and the next prompt reports the fault
            self._write(live.journal, live.work.id, **fields)
        if live.work.is_settled:
            self.live.pop((live.journal, live.work.id), None)
        if not live.work.is_open:  # now, so that the ending is recorded before anything follows from it
            self.chat.boards.flush()
        self.scheduler.poke()

    def revived(self, work: Work, origin: Audience) -> Live:
        """With what it had, or else with what the journal has."""
        check = (work.check, work.assertion)
        live = self.live_of(work) or Live(work, self.chat.journal, origin, Request(work.text), check)
        live.origin, live.shown_by = origin, None
        return live

    async def stop(self, work: Work, origin: Audience) -> None:
        """All at once, or the end of one step would start the next."""
        lives = [self.live_of(each) or self.revived(each, origin) for each in (work, *self.steps(work))]
        running = [live.running for live in lives if live.running]
        for live in lives:
            if live.running:
                live.running.cancel()
            else:
                self._give_up(live)
        await asyncio.gather(*map(asyncio.shield, running), return_exceptions=True)
        for live in lives:
            self._give_up(live)

    async def settle(self) -> None:
        """Wait for the tasks and plans, and for the turns that tell of them."""
        while self.courier.is_busy or any(self._ends_by_itself(live.work) for live in self.here()):
            await asyncio.sleep(0.01)
        self.chat.boards.flush()

    def continue_later(self, turn: Turn, seconds: float) -> None:
        assert self.chat.running
        audience = self.chat.running.audience
        self.add("continue", Request(str(turn.number)), audience, by="plugin", due=time.time() + seconds)

    def wake_for_plugin(self, message: str, seconds: float) -> str:
        if not 0 <= seconds <= LONGEST_DELAY:
            raise UsageError(f"A wake's delay must be from 0 seconds to a year, not {seconds}.")

        def now() -> str:
            origin = self.chat.running.audience if self.chat.running else Errand(self.chat, View())
            return self.add("wake", Request(message), origin, by="plugin", due=time.time() + seconds).work.id

        return now() if asyncio._get_running_loop() is background_loop() else on_loop(now)

    async def close(self) -> None:
        """The journal is left as it is, so that what was under way is listed as unfinished."""
        running = [live.running for live in self.live.values() if live.running]
        self.live.clear()
        for task in running:
            task.cancel()
        await asyncio.gather(*running, self.scheduler.close(), self.courier.close(), return_exceptions=True)

    def _give_up(self, live: Live) -> None:
        if not live.work.is_settled:
            self.update(live, status="stopped" if live.work.is_open else live.work.status, told=True)

    def _ends_by_itself(self, work: Work) -> bool:
        if work.is_open and work.kind != "continue":
            return work.kind in ("task", "plan")
        return not self.courier.holds_back(work)

    def _write(self, journal: Journal, id: str, **fields: Any) -> None:
        masker = self.chat.masker()
        if "result" in fields:
            fields["result"] = clip(masker.data(fields["result"]), _RESULT_LIMIT)
        self.chat.boards.changed()
        journal.write({"type": "work", "id": id, **masker.value(fields)})
        if journal is self.chat.journal and ("status" in fields or "kind" in fields):
            self.chat.plugins.tell("on_work", work=journal.state.work[id])
