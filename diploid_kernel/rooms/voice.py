"""An agent in a room. Its chat is only a cache: all that it must know can be told again from the room's journal."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from ..chat.chat import Chat
from ..chat.request import Request
from ..journal.act import Act
from ..journal.turn import Turn
from ..loop import submit
from ..tools.tool import Result, Tool
from ..views.speech import line
from ..work.task import TaskChat
from . import prompts
from .cues import Cue
from .relay import Relay
from .setup import Seat
from .state import RoomState
from .views import newest_first

if TYPE_CHECKING:
    from .chat import RoomChat
    from .round import Round


class Voice:
    def __init__(self, room: "RoomChat", seat: Seat) -> None:
        self.room, self.seat = room, seat
        self.chat = TaskChat.of(room.parent, f"{room.room_name}-{seat.name}-{os.urandom(4).hex()}", itself=True)
        self._inherited = _inheritance(room.parent)
        if seat.engine:  # the chat's model and mode are those of another engine
            inherited = {name: value for name, value in room.parent.arguments.items() if name not in ("model", "mode")}
            self.chat.arguments = inherited | {"identity": room.parent.settings.identity}
        self.chat.arguments |= {"identity": seat.identity} if seat.identity else {}
        self.chat.toolbox.offer(self._request_tool(), is_on=True)
        self._knows: tuple[RoomState, Act | None, int] | None = None  # with its summary, and how much of the log
        self._serving: tuple[Round, Cue] | None = None

    def fits(self, seat: Seat | None) -> bool:
        return seat == self.seat and self._inherited == _inheritance(self.room.parent)

    async def react(self, cue: Cue, round: "Round") -> None:
        state, name = round.state, self.seat.name
        known, self._knows = self._knows, None  # unless the turn ends well
        since = known[2] if known and known[0] is state and known[1] is state.summaries.get(name) else 0
        unseen = newest_first(state, name, self.seat.reads, since)
        news = (act for act in unseen if act.number != cue.act.number and not (since and _is_own(act, name)))
        text, note = prompts.task(cue, state, self.seat.reads)
        context = [prompts.introduction(self.seat, self.room.room_name, state), prompts.history(news), note]
        request = round.request_for(self.seat, text, context)
        now_known, self._serving = (state, state.summaries.get(name), len(state.log)), (round, cue)
        relay = Relay(round, name)
        turn = await self._ask(request, relay, anew=not since)
        if turn.stop_reason == "cancelled":
            return
        if turn.stop_reason != "end_turn":
            round.notice(f"{name} ended early ({turn.stop_reason}).")
        self._knows = now_known
        kind = prompts.vote(turn.final_segment) if cue.task == "judge" else cue.draft.kind
        if turn.final_segment or cue.task != "respond":
            round.submit(replace(cue.draft, kind=kind, text=turn.final_segment), relay.open_speech)

    async def summarise(self, newest_first: list[Act], round: "Round") -> str:
        self._knows = self._serving = None
        text = f"{prompts.SUMMARISE}\n\n{prompts.history(newest_first, 400_000)}"
        request = Request(text, engine=self.seat.engine, model=self.seat.model, is_relayed=True, within=round)
        turn = await self._ask(request, Relay(round, self.seat.name, is_silent=True), anew=True)
        return turn.final_segment if turn.stop_reason == "end_turn" else ""

    async def _ask(self, request: Request, relay: Relay, *, anew: bool) -> Turn:
        chat = self.chat
        chat.refresh_settings()
        if anew and chat.journal.state.session.head:
            await chat.respond(Request("/new", is_command=True), relay)
        try:
            return await chat.ask(request, relay)
        finally:
            if relay.turn:
                relay.round.spend(relay.turn.usage)

    def _request_tool(self) -> Tool:
        async def request(to: str, text: str) -> str:
            if not self._serving:
                return "Not now."
            round, cue = self._serving
            return line(round.submit(Act("request", text, (to.lower(),), cue.draft.about, self.seat.name)))

        def room_request(to: str, text: str) -> Result:
            """Ask another seat of the room, by name. Its answer comes as a later message, so do not wait for it."""
            return Result(submit(request(to, text)).result())

        return Tool(room_request, kind="think", anywhere=True, title=lambda to, text: f"Ask {to}")


def _inheritance(chat: Chat) -> object:
    """What a voice copies from the room's chat when it is made."""
    choices = {key: choice for key, choice in chat.journal.state.choices.items() if not key.startswith("room ")}
    return dict(chat.arguments), choices, dict(chat.toolbox.tools)


def _is_own(act: Act, name: str) -> bool:
    return act.sender == name and act.ruling != "refused"
