"""A room's turn: one act of a person, and all that follows until the room is quiet."""

import asyncio
from collections import Counter
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

from ..acp.session import Outcome
from ..chat.request import Audience, Question, Request
from ..chat.turn import RunningTurn
from ..errors import SeatFailed, UsageError
from ..journal.act import Act
from ..journal.parts import Usage
from .cues import cues
from .floor import Floor
from .mediator import decree, mediate
from .reads import Reads
from .setup import Seat
from .views import VIEWS, may_read, newest_first

if TYPE_CHECKING:
    from .chat import RoomChat

_KEPT_WHOLE = 10  # acts, by a compaction


class Round(RunningTurn):
    def __init__(self, room: "RoomChat", request: Request, act: Act, audience: Audience) -> None:
        self.room, self.setup, self.state = room, room.setup, room.state
        self.opening = act
        super().__init__(room, request, room.target(), audience)
        self._floor = Floor(self)
        self._keys = count(1)
        self._questions: list[Question] = []
        self._spent: Counter[str] = Counter()

    def new_key(self) -> str:
        return str(next(self._keys))

    def submit(self, act: Act, speech: str = "") -> Act:
        """`speech` is the key under which its text has been streamed."""
        act = replace(act, text=self.chat.masker().text(act.text).strip())
        return self._publish(mediate(self.state, act, self.setup.rules), speech)

    def decree(self, act: Act) -> Act:
        return self._publish(decree(self.state, replace(act, reason=self.chat.masker().data(act.reason))))

    def put(self, question: Question) -> None:
        """A view shows one question at a time."""

        def put_next() -> None:
            self._questions.pop(0)
            if self._questions:
                show(self._questions[0])

        def show(question: Question) -> None:
            self.audience.ask(question)
            question.decision.add_done_callback(lambda _: loop.call_soon_threadsafe(put_next))

        loop = asyncio.get_running_loop()
        self._questions.append(question)
        if len(self._questions) == 1:
            show(question)

    def spend(self, usage: Usage) -> None:
        counts = {name: getattr(usage, name) for name in ("input_tokens", "output_tokens", "cost")}
        self._spent.update({name: number for name, number in counts.items() if number})
        self.record({"type": "usage", **self._spent, "currency": usage.currency or self.turn.usage.currency})

    def request_for(self, seat: Seat, text: str, context: list[str]) -> Request:
        """What the person has attached goes to those who may read their message."""
        attached, opening = self.briefing.attached, self.state.acts[self.opening.number]
        is_reader = may_read(replace(opening, ruling="admitted"), seat.name, seat.reads)
        is_told = is_reader and (opening.ruling == "admitted" or self._floor.is_released)
        request = Request(text, engine=seat.engine, model=seat.model, is_relayed=True, within=self)
        request.context, request.images = [*context, *attached.texts * is_told], attached.images * is_told
        return replace(request, replayed=self._request.replayed)

    async def _answer(self) -> Outcome:
        self.record({"type": "sent", "engine": self._engine_name(), "link": ""})
        await self._attach()
        self._note_mentions()
        functions = self.setup.functions if self._request.slot else []  # only a recording needs to know
        reads = Reads(functions, self.runner.evidence)
        if functions:
            await self.runner.do(reads.note)
        self._floor.close_out("it was interrupted")
        self._take_seats()
        if self.opening.kind == "summary":
            await self._compact(self.opening)
        else:
            self.opening = self.submit(self.opening)
        await self._floor.until_quiet()
        if failures := self._floor.failures:
            raise SeatFailed("\n".join(failures))
        if functions:
            await self.runner.do(reads.forget_their_own)
        return await self._conclude(Outcome("end_turn", {}, None))

    def _engine_name(self) -> str:
        """What starter has said for want of an engine is asked again once there is one."""
        has_default = any(seat.nature == "agent" and not seat.engine for seat in self.setup.seats.values())
        return "starter" if has_default and self._target.engine.name == "starter" else f"room {self.room.room_name}"

    async def _cancel(self, work: asyncio.Future[Outcome]) -> None:
        self._watch.cancel_waits()
        work.cancel()
        await asyncio.wait([work])

    def _publish(self, acts: list[Act], speech: str = "") -> Act:
        for act in acts:
            key, text = (speech, "") if speech and act is acts[0] else (self.new_key(), act.text)
            self.record({"type": "speech", "key": key, "sender": act.sender, "text": text, "act": act.saved()})
        for act in acts:  # apart, so that a view that raises leaves none of them out of the journal
            self._floor.queue(cues(act, self.state, self.setup), act)
        self._floor.advance()
        return acts[0]

    def _take_seats(self) -> None:
        """Bring who is present in line with the set-up. People who have joined by themselves stay."""
        seats, state, room = self.setup.seats, self.state, self.room
        for name, join in list(state.present.items()):
            if (seat := seats.get(name)) and (join.role, join.text) != (seat.role, seat.nature):
                self.decree(Act("leave", sender=name, reason="its seat has changed"))
            elif not seat and (name in room.unseated or join.text != "person"):
                self.decree(Act("leave", sender=name, reason="it has no seat"))
        for name, seat in seats.items():
            if name not in state.present and not state.held(name, "join") and room.is_expected(name):
                self.submit(Act("join", seat.nature, sender=name, role=seat.role))
        for name in sorted(name for name in self.setup.guarded if not state.holders(name)):
            self.notice(f"A rule is about {name}, and nobody here has that name or role.")
        self.room.reseated.clear()
        self.room.unseated.clear()

    async def _compact(self, wish: Act) -> None:
        state, name = self.state, wish.to[0]
        seat = self.setup.seats.get(name)
        view = list(newest_first(state, name, seat.reads if seat else VIEWS["full"]))
        kept, older = view[:_KEPT_WHOLE], view[_KEPT_WHOLE:]
        if not any(act.kind != "summary" for act in older):
            self.notice(f"The view of {name} is short already.")
            return
        if not wish.text and (not seat or seat.nature != "agent"):
            raise UsageError(f"{name} is no agent, and cannot write a summary. Give one.")
        assert seat or wish.text
        if text := wish.text or (seat and await self.room.voice(seat).summarise(older, self)):
            back = next(index for index, act in enumerate(reversed(state.log), 1) if act is kept[-1])
            self.decree(Act("summary", self.chat.masker().text(text), (name,), len(state.log) - back))
