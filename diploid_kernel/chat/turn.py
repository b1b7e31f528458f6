"""Runs one turn: journal the prompt, send it once, watch over the reply, and journal how it ended."""

import asyncio
import time
from typing import TYPE_CHECKING, Any

from ..acp.session import EngineSession, Outcome
from ..errors import DiploidError, EngineError, EngineTimeout, JournalError
from ..journal.turn import Turn
from ..masking import current_masker
from ..rpc import Json
from ..wording import duration
from .engines import Attachment, Target
from .prompt import compose, interruption, last_sent, missed_turns
from .recorder import Recorder
from .request import Audience

if TYPE_CHECKING:
    from .chat import Chat

_TICK = 0.1
_CANCEL_GRACE = 3

_RECOVERIES = {
    "resumed": "{engine} resumed its earlier session.",
    "loaded": "{engine} loaded its earlier session.",
    "rebuilt": "{engine} started a new session, rebuilt from the journal with the conversation so far.",
}


class RunningTurn:
    def __init__(self, chat: "Chat", prompt: str, target: Target, audience: Audience, *, bare: bool) -> None:
        """A `bare` prompt is the agent's own slash command, which it only sees if nothing comes first."""
        self._chat, self._prompt, self._target = chat, prompt, target
        self._audience, self._bare = audience, bare
        self._stopping: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.finished = asyncio.Event()
        self._live: EngineSession | None = None
        self._waits: set[asyncio.Future[Any]] = set()
        self._silence = 0.0
        self._withheld_history = False

        masker, state = current_masker(target.engine.user_env), chat.journal.state
        number = state.last_turn + 1
        event = {
            "type": "prompt",
            "turn": number,
            "session": state.session.number,
            "text": masker.text(prompt),
        }
        chat.journal.append(event)
        self.turn = state.turns[number]
        self._recorder = Recorder(chat.journal, self.turn, masker, audience)
        audience.begin(self.turn)

    def stop(self) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)

    async def run(self) -> Turn:
        started, engine = time.monotonic(), self._target.engine
        end: Json = {"type": "end", "stop_reason": "error"}
        try:
            self._recorder.write()
            if outcome := await self._supervise(asyncio.ensure_future(self._converse())):
                self._chat.engines.succeeded(engine)
                end |= self._ending(outcome)
            else:
                end["stop_reason"] = "cancelled"
        except DiploidError as error:
            end |= {
                "stop_reason": "timeout" if isinstance(error, EngineTimeout) else "error",
                "error": str(error),
            }
            if isinstance(error, EngineError):
                await self._chat.engines.failed(engine, error)
            raise
        finally:
            for wait in self._waits:
                wait.cancel()
            self.record({**end, "seconds": round(time.monotonic() - started, 3)})
            self.finished.set()
            self._recorder.write()
        return self.turn

    def record(self, event: Json) -> None:
        self._silence = 0
        if self.turn.stop_reason is None:
            self._recorder.record(event)

    async def permit(self, call: Json) -> str:
        if self._stopping.done():
            return "cancel"
        deciding = asyncio.ensure_future(
            self._chat.approver.decide(call, self._chat.settings, self._audience)
        )
        await self._off_the_clock(deciding)
        if deciding.cancelled():
            return "cancel"
        decision, words = deciding.result()
        status = {"status": "denied"} if decision == "deny" else {}
        self.record({"type": "tool", "id": call["id"], "approval": words, **status})
        return decision

    async def _off_the_clock(self, wait: asyncio.Future[Any]) -> None:
        """Wait for something that is not the engine's doing, and that stopping the turn cancels."""
        self._waits.add(wait)
        try:
            await asyncio.wait([wait])
        finally:
            wait.cancel()
            self._waits.discard(wait)

    async def _converse(self) -> Outcome:
        chat, engine = self._chat, self._target.engine
        for notice in chat.notices(engine):
            self.record({"type": "notice", "text": notice})
        attachment = await chat.engines.attach(self._target, chat.journal, self.record)
        earlier = last_sent(self.turn.parent)
        note = interruption(earlier)
        if not attachment.journalled and (recovery := self._journal_link(attachment, earlier)):
            note = f"{recovery} {note}".strip()
            self.record({"type": "notice", "text": note})

        link = chat.journal.state.session.links[engine.key]
        context = [missed_turns(earlier, link.knows, engine.history_limit), note]
        self._withheld_history = self._bare and bool(context[0])
        blocks = compose(self._prompt, [] if self._bare else context)
        model = attachment.live.current("model")
        self.record({"type": "sent", "engine": engine.name, "link": engine.key, "model": model})
        self._recorder.write()
        self._live = attachment.live
        return await self._live.prompt(blocks, self)

    def _journal_link(self, attachment: Attachment, earlier: Turn | None) -> str:
        live, engine = attachment.live, self._target.engine
        how = "rebuilt" if attachment.how == "new" and earlier else attachment.how
        self._chat.journal.append(
            {
                "type": "link",
                "session": self.turn.session,
                "link": engine.key,
                "id": live.id,
                "cwd": str(live.connection.cwd),
                "how": how,
                "seconds": attachment.seconds,
                "knows": attachment.knows.number if attachment.knows else 0,
                "default_model": live.initial_model,
                "fixed_model": None if live.can_switch_model else live.connection.launch_model or "",
            }
        )
        attachment.journalled = True
        return _RECOVERIES.get(how, "").format(engine=engine.name)

    def _ending(self, outcome: Outcome) -> Json:
        assert self._live
        if outcome.usage:
            self.record({"type": "usage", **outcome.usage})
        forgotten = outcome.stop_reason == "cancelled" and self._live.connection.traits.forgets_cancelled
        remembered = not forgotten and not self._withheld_history
        ending: Json = {"stop_reason": outcome.stop_reason, "remembered": remembered}
        return ending | {"cursor": outcome.cursor} if outcome.cursor and remembered else ending

    async def _supervise(self, work: asyncio.Future[Outcome]) -> Outcome | None:
        """Wait for the turn to end by itself; else cancel it. None means that the agent never confirmed."""
        working = 0.0
        failure: DiploidError | None = None
        while not (failure or self._stopping.done()):
            try:
                await asyncio.wait([work, self._stopping], timeout=_TICK, return_when=asyncio.FIRST_COMPLETED)
            except asyncio.CancelledError:
                break
            if work.done():
                return work.result()
            if self._live and not self._waits:  # counted in ticks, so that a laptop's sleep is not
                working, self._silence = working + _TICK, self._silence + _TICK
            failure = self._failure(working)
        outcome = await self._cancel(work)
        if failure:
            raise failure
        return outcome

    def _failure(self, working: float) -> JournalError | EngineTimeout | None:
        settings = self._chat.settings
        if working > settings.turn_timeout:
            cause, setting = f"worked for over {duration(settings.turn_timeout)}", "turn_timeout"
        elif self._silence > settings.stall_timeout:
            cause, setting = f"sent nothing for {duration(settings.stall_timeout)}", "stall_timeout"
        else:
            return self._recorder.failure
        advice = f"The reply so far is kept. Use /continue to go on, or raise {setting}."
        return EngineTimeout(f"{self._target.engine.name} {cause} and was stopped. {advice}")

    async def _cancel(self, work: asyncio.Future[Outcome]) -> Outcome | None:
        self.stop()
        if self._live:
            self._live.cancel()
            for wait in self._waits:
                wait.cancel()
            await asyncio.wait([work], timeout=_CANCEL_GRACE)
        if work.done() and not work.exception():
            return work.result()
        if self._live and not work.done():
            name = self._target.engine.name
            self.record({"type": "notice", "text": f"{name} ignored the request to stop, so it was ended."})
        work.cancel()
        await self._chat.engines.stop(self._target.engine.key)
        return None
