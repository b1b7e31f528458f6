"""Runs one turn: journal the prompt, send it once, see the reply through, and journal how it ended."""

import asyncio
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..acp.session import EngineSession, Outcome
from ..errors import DiploidError, EngineError, EngineTimeout, OutputError
from ..journal.turn import REWRITTEN, Turn
from ..plugins.base import Answer, Rewrite
from ..rpc import Json
from ..tools.tool import Result
from .approval import by_guards, by_policy
from .briefing import Briefing
from .calls import call_tool, record_step
from .interception import intercept
from .notices import notices
from .prompt import compose
from .recorder import Recorder
from .request import Audience, Request
from .runner import Runner
from .target import Target
from .typed import RETRIES, OutputType
from .watch import Watch

if TYPE_CHECKING:
    from .chat import Chat

_CANCEL_GRACE = 3


class RunningTurn:
    def __init__(self, chat: "Chat", request: Request, target: Target, audience: Audience) -> None:
        if sender := audience.sender:  # without a mode, the engine is put in the one that asks
            request = replace(request, is_relayed=True, context=[*request.context, sender.caution])
            target = replace(target, mode=None)
        self.chat, self._request, self._target, self.audience = chat, request, target, audience
        self.finished = asyncio.Event()
        self.one_call_at_a_time = asyncio.Lock()
        self._watch = Watch(chat.settings, target.engine.name)
        self._live: EngineSession | None = None
        self._tokens: Counter[str] = Counter()
        self._problem = ""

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
        started, engine = time.monotonic(), self._target.engine
        end: Json = {"type": "end", "stop_reason": "error"}
        try:
            self._recorder.write()
            if outcome := await self._supervise(asyncio.ensure_future(self._answer())):
                self.chat.engines.succeeded(engine)
                end |= self._ending(outcome)
            else:
                end["stop_reason"] = "cancelled"
            if self._problem and end["stop_reason"] == "end_turn":
                end |= {"stop_reason": "error", "error": self._problem}
        except DiploidError as error:
            end |= {"stop_reason": "timeout" if isinstance(error, EngineTimeout) else "error", "error": str(error)}
            if isinstance(error, EngineError):
                await self.chat.engines.failed(engine, error)
            raise
        finally:
            self._watch.stop()
            self._watch.cancel_waits()
            self.record({**end, "seconds": round(time.monotonic() - started, 3)})
            self.finished.set()
            self._recorder.write()
        if self._request.output and (self._problem or self.turn.stop_reason != "end_turn"):
            raise OutputError(self._problem or f"it ended early ({self.turn.stop_reason})", self.turn.text)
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

    def serves(self, call: Json) -> bool:
        return self.chat.toolbox.serves(call)

    async def call(self, name: str, arguments: Json) -> Result:
        """The agent has called one of our tools."""
        if self._live:  # what it said before the call comes by another road, and must be shown first
            await self._live.connection.process.catch_up()
        calling = asyncio.ensure_future(call_tool(self, name, arguments))
        await self._watch.off_the_clock(calling)
        return (
            calling.result()
            if calling.done() and not calling.cancelled()
            else Result("The turn was stopped.", failed=True)
        )

    async def permit(self, call: Json) -> str:
        """The agent asks permission. For a tool of ours the person is asked once, when the call arrives."""
        return "allow" if self.serves(call) else await self.approve(call, asks=True)

    async def approve(self, call: Json, *, asks: bool) -> str:
        if self._watch.stopped:
            return "cancel"
        ruling = await by_guards(call, self.chat.plugins)
        if not (ruling := ruling or by_policy(call, self.chat.settings, asks=asks, sender=self.audience.sender)):
            self._recorder.write_quietly()  # the wait may be long
            asking = asyncio.ensure_future(self.chat.approver.by_person(call, self.audience))
            await self._watch.off_the_clock(asking)
            if not asking.done() or asking.cancelled():
                return "cancel"
            ruling = asking.result()
        decision, words = ruling
        status = {"status": "denied"} if decision == "deny" else {}
        self.record({"type": "tool", "id": call["id"], "approval": words, **status})
        return decision

    async def _answer(self) -> Outcome:
        """By a plugin, or else by the engine."""
        chat, request = self.chat, self._request
        name, verdict = await intercept(chat, request, self.audience)
        if isinstance(verdict, Rewrite):
            self.record({"type": "attached", "text": f"{name}{REWRITTEN}{verdict.text}"})
            self.briefing = Briefing(chat, replace(request, text=verdict.text), self._target, chat.masker())
        if not isinstance(verdict, Answer):
            return await self._converse()
        self.record({"type": "sent", "engine": name, "link": ""})
        self.record({"type": "text", "text": str(verdict.text)})
        if output := request.output:
            self._problem = await self.runner.do(lambda: self._read_value(output))
        return Outcome("end_turn", {}, None)

    async def _converse(self) -> Outcome:
        chat, briefing = self.chat, self.briefing
        for notice in (*chat.unheard(notices(self._target.engine, chat)), *chat.plugins.take_notices()):
            self.notice(notice)
        await self._attach()
        attachment, blocks = await briefing.prepare(self.turn, self.record)
        self.record(briefing.sent(attachment, blocks))
        if (recalled := briefing.scene.recalled).used:
            self.record_use(recalled.used, {"type": "attached", "text": recalled.words})
        self._recorder.write()
        self._live, self._watch.counting = attachment.live, True
        self._note_mentions()
        outcome = await self._prompt(blocks)
        if warning := chat.engines.unused_tools_warning(attachment):
            self.notice(warning)
        if self._request.output:
            outcome = await self._insist(self._request.output, outcome)
        return outcome if self._request.within else await self._conclude(outcome)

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

    async def _insist(self, output: OutputType, outcome: Outcome) -> Outcome:
        """Have the agent correct a reply that does not fit the type."""
        for retries_left in range(RETRIES, -1, -1):
            if outcome.stop_reason != "end_turn":
                break
            self._problem = await self.runner.do(lambda: self._read_value(output))
            if not self._problem or not retries_left:
                break
            self.record({"type": "retry", "text": f"That does not fit the type, so it is asked again. {self._problem}"})
            outcome = await self._prompt(compose(output.correction(self._problem), []))
        return outcome

    async def _prompt(self, blocks: list[Json]) -> Outcome:
        assert self._live
        outcome = await self._live.prompt(blocks, self)
        if outcome.usage:
            self._tokens.update(outcome.usage)
            self.record({"type": "usage", **self._tokens})
        return outcome

    def _read_value(self, output: OutputType) -> str:
        try:
            self.turn.value = output.read(self._recorder.unmasked_text)
        except ValueError as error:
            return str(error)
        return ""

    def _ending(self, outcome: Outcome) -> Json:
        if not self._live:
            return {"stop_reason": outcome.stop_reason}
        forgotten = outcome.stop_reason == "cancelled" and self._live.connection.traits.forgets_cancelled
        remembered = not forgotten and not self.briefing.withheld_history
        ending: Json = {"stop_reason": outcome.stop_reason, "remembered": remembered}
        self.briefing.ended(remembered=remembered)
        return ending | {"cursor": outcome.cursor} if outcome.cursor and remembered else ending

    async def _supervise(self, work: asyncio.Future[Outcome]) -> Outcome | None:
        """Wait for the turn to end by itself; else cancel it. None means that the agent never confirmed."""
        failure = await self._watch.until_over(work, lambda: self._recorder.failure)
        if work.done() and not work.cancelled():
            return work.result()
        outcome = await self._cancel(work)
        if failure:
            raise failure
        return outcome

    async def _cancel(self, work: asyncio.Future[Outcome]) -> Outcome | None:
        self._watch.stop()
        if self._live:
            self._live.cancel()
            self._watch.cancel_waits()
            await asyncio.wait([work], timeout=_CANCEL_GRACE)
        if work.done() and not work.cancelled() and not work.exception():
            return work.result()
        if self._live and not work.done():
            self.notice(f"{self._target.engine.name} ignored the request to stop, so it was ended.")
        work.cancel()
        await self.chat.engines.stop(self._target.engine.key)
        return None
