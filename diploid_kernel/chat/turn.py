"""What every turn does: journal its prompt, be watched over, note its evidence, and journal how it ended."""

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..acp.session import Outcome
from ..errors import DiploidError, EngineError, EngineTimeout
from ..journal.turn import Turn
from ..rpc import Json
from .briefing import Briefing
from .calls import record_step
from .recorder import Recorder
from .request import Audience, Request
from .runner import Runner
from .target import Target
from .watch import Watch

if TYPE_CHECKING:
    from .chat import Chat


class RunningTurn(ABC):
    def __init__(self, chat: "Chat", request: Request, target: Target, audience: Audience) -> None:
        if sender := audience.sender:  # without a mode, the engine is put in the one that asks
            request = replace(request, is_relayed=True, context=[*request.context, sender.caution])
            target = replace(target, mode=None)
        self.chat, self._request, self._target, self.audience = chat, request, target, audience
        self.finished = asyncio.Event()
        self.one_call_at_a_time = asyncio.Lock()
        self._watch = Watch(chat.settings, target.engine.name)

        masker, state = chat.masker(), chat.journal.state
        self.runner = Runner(chat, audience, chat.masker)
        self.runner.evidence = request.replayed or self.runner.evidence
        self.already_run = list(self.runner.evidence.steps)
        if whole := request.within:  # its code is recorded with the whole, in the order in which it runs
            self.runner.evidence, self.already_run = whole.runner.evidence, whole.already_run
            self.one_call_at_a_time = whole.one_call_at_a_time
        self.briefing = Briefing(chat, request, target, masker)
        number = state.last_turn + 1
        prompt = {"turn": number, "session": state.session.number, "text": masker.text(request.text)}
        origin = {
            "slot": request.slot,
            "options": request.options,
            "images": not request.message and request.images,  # else they are in its `queued` event
            "message": request.message,
            "work": request.work,
            "sender": sender and masker.text(sender.label),
        }
        chat.journal.append({"type": "prompt", **prompt, **{name: value for name, value in origin.items() if value}})
        self.turn = state.turns[number]
        self.turn.is_current, self.turn.remarks = True, [f"asked again: {request.reason}"] * bool(request.reason)
        self._recorder = Recorder(chat.journal, self.turn, masker, audience)
        audience.begin(self.turn)

    @property
    def is_waiting(self) -> bool:
        """For a person, or for one of our tools."""
        return self._watch.is_waiting

    def stop(self) -> None:
        self._watch.stop()

    async def run(self) -> Turn:
        started = time.monotonic()
        end: Json = {"type": "end", "stop_reason": "error"}
        try:
            self._recorder.write()
            if outcome := await self._supervise(asyncio.ensure_future(self._answer())):
                end |= self._ending(outcome)
            else:
                end["stop_reason"] = "cancelled"
        except DiploidError as error:
            end |= {"stop_reason": "timeout" if isinstance(error, EngineTimeout) else "error", "error": str(error)}
            if isinstance(error, EngineError):
                await self.chat.engines.failed(self._target.engine, error)
            raise
        finally:
            self._watch.stop()
            self._watch.cancel_waits()
            self.record({**end, "seconds": round(time.monotonic() - started, 3)})
            self.finished.set()
            self._recorder.write()
        return self.turn

    def record(self, event: Json) -> None:
        self._watch.heard()
        if self.turn.stop_reason is None:
            self._recorder.record(event)

    def notice(self, text: str) -> None:
        self.record({"type": "notice", "text": text})

    def record_use(self, memories: list[Json], event: Json) -> None:
        """The journal gets only their ids, so that what is forgotten does not live on there."""
        self.turn.add_memories(memories)
        self.record({**event, "memories": [memory["id"] for memory in memories]} if memories else event)

    @abstractmethod
    async def _answer(self) -> Outcome: ...

    @abstractmethod
    async def _cancel(self, work: asyncio.Future[Outcome]) -> Outcome | None: ...

    def _ending(self, outcome: Outcome) -> Json:
        return {"stop_reason": outcome.stop_reason}

    async def _attach(self) -> None:
        """What the prompt mentions, and the steps that a replay has run already."""
        briefing, request = self.briefing, self._request
        if "@" in request.text and not request.is_relayed:
            await self.runner.do(briefing.attach_mentions, anywhere=not briefing.mentions_variables)
        for notice in briefing.attached.notices:
            self.record({"type": "attached", "text": notice})
        for code, result in () if request.within else self.already_run:
            record_step(self, code, result)

    def _note_mentions(self) -> None:
        if (found := self.briefing.attached.mentions) and not self._request.replayed:
            note = partial(self.runner.evidence.note_mentions, found)
            self.runner.note_later(note, anywhere=not self.briefing.mentions_variables)

    async def _conclude(self, outcome: Outcome) -> Outcome:
        calls, evidence = list(self.turn.calls.values()), self.runner.evidence
        if self.runner.has_evidence or any(not call.ours for call in calls):
            conclude = partial(evidence.conclude, self._request.text, calls)
            concluding = asyncio.ensure_future(self.runner.do(conclude, anywhere=not evidence.steps))
            await self._watch.off_the_clock(concluding)
            if not concluding.done() or concluding.cancelled():
                return replace(outcome, stop_reason="cancelled")  # a recording without evidence would never go stale
            self.record({"type": "evidence", **concluding.result()})
        return outcome

    async def _supervise(self, work: asyncio.Future[Outcome]) -> Outcome | None:
        """Wait for the turn to end by itself; else cancel it. None means that the agent never confirmed."""
        failure = await self._watch.until_over(work, lambda: self._recorder.failure)
        if work.done() and not work.cancelled():
            return work.result()
        outcome = await self._cancel(work)
        if failure:
            raise failure
        return outcome
