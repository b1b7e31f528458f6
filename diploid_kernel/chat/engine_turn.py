"""A turn with an engine: send the prompt once, serve its tools and questions, and see the reply through."""

import asyncio
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from ..acp.session import EngineSession, Outcome
from ..errors import OutputError
from ..journal.turn import REWRITTEN, Turn
from ..rpc import Json
from ..tools.tool import Result
from .approval import by_guards, by_policy
from .briefing import Briefing
from .calls import call_tool
from .interception import intercept
from .notices import notices
from .prompt import compose
from .request import Audience, Request
from .target import Target
from .turn import RunningTurn
from .typed import RETRIES, OutputType

if TYPE_CHECKING:
    from .chat import Chat

_CANCEL_GRACE = 3


class EngineTurn(RunningTurn):
    def __init__(self, chat: "Chat", request: Request, target: Target, audience: Audience) -> None:
        super().__init__(chat, request, target, audience)
        self._live: EngineSession | None = None
        self._tokens: Counter[str] = Counter()
        self._problem = ""  # why the reply does not fit its type

    async def run(self) -> Turn:
        await super().run()
        if self._request.output and (self._problem or self.turn.stop_reason != "end_turn"):
            raise OutputError(self._problem or f"it ended early ({self.turn.stop_reason})", self.turn.text)
        return self.turn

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
        if not (answered := await intercept(self.chat, self._request, self.audience, self._rewrite)):
            return await self._converse()
        name, answer = answered
        self.record({"type": "sent", "engine": name, "link": ""})
        self.record({"type": "text", "text": str(answer.text)})
        if output := self._request.output:
            self._problem = await self.runner.do(lambda: self._read_value(output))
        return Outcome("end_turn", {}, None)

    def _rewrite(self, plugin: str, text: str) -> None:
        self.record({"type": "attached", "text": f"{plugin}{REWRITTEN}{text}"})
        self.briefing = Briefing(self.chat, replace(self._request, text=text), self._target, self.chat.masker())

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
        self.chat.engines.succeeded(self._target.engine)
        ending: Json = {"stop_reason": outcome.stop_reason}
        if self._problem and outcome.stop_reason == "end_turn":
            ending = {"stop_reason": "error", "error": self._problem}
        if not self._live:
            return ending
        forgotten = outcome.stop_reason == "cancelled" and self._live.connection.traits.forgets_cancelled
        ending["remembered"] = remembered = not forgotten and not self.briefing.withheld_history
        self.briefing.ended(remembered=remembered)
        return ending | {"cursor": outcome.cursor} if outcome.cursor and remembered else ending

    async def _cancel(self, work: asyncio.Future[Outcome]) -> Outcome | None:
        self._watch.stop()
        is_cut_short = self.is_waiting  # then the agent's last words are about that, whatever ending it reports
        if self._live:
            self._live.cancel()
            self._watch.cancel_waits()
            await asyncio.wait([work], timeout=_CANCEL_GRACE)
        if work.done() and not work.cancelled() and not work.exception():
            return replace(work.result(), stop_reason="cancelled") if is_cut_short else work.result()
        if self._live and not work.done():
            self.notice(f"{self._target.engine.name} ignored the request to stop, so it was ended.")
        work.cancel()
        await self.chat.engines.stop(self._target.engine.key)
        return None
