"""Gives the floor to the seats that have a cue: to all at once, or stepped, to one at a time in seating order."""

import asyncio
import inspect
import operator
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..chat.request import Question
from ..errors import DiploidError
from ..journal.act import Act
from ..serving import working_for
from ..views.speech import line
from ..wording import count, one_line
from ..workspace.awaiting import wait_for
from .cues import Cue
from .functions import is_yes
from .names import names
from .setup import Seat

if TYPE_CHECKING:
    from .round import Round


class Floor:
    def __init__(self, round: "Round") -> None:
        self._round, self._state, self._setup = round, round.state, round.setup
        self.failures: list[str] = []
        self.is_released = False  # the act that opened the round was held, and has passed
        self._waiting: defaultdict[str, deque[Cue]] = defaultdict(deque)
        self._busy: dict[str, tuple[Cue, asyncio.Task[None]]] = {}
        self._withdrawn: set[asyncio.Task[None]] = set()
        self._turns = 0
        self._limit = ""
        self._is_open = False

    def queue(self, cues: Iterable[Cue], cause: Act) -> None:
        self.is_released |= cause.kind == "release" and cause.about == self._round.opening.number
        for cue in cues:
            self._waiting[cue.seat].append(cue)

    def advance(self) -> None:
        """Stop those whose work is no longer wanted, and start those who are free."""
        for cue, task in self._busy.values():
            if task is not asyncio.current_task() and not cue.is_due(self._state):
                self._withdraw(task)
        for name, seat in self._setup.seats.items():
            waiting = self._waiting[name]
            while waiting and self._is_open and name not in self._busy and not (self._setup.stepped and self._busy):
                if (cue := waiting.popleft()).is_due(self._state) and self._may_react(seat, cue):
                    self._busy[name] = cue, asyncio.ensure_future(self._react(seat, cue))

    async def until_quiet(self) -> None:
        ending, self._is_open = "it was stopped", True
        try:
            self.advance()
            while self._busy:
                await asyncio.wait([task for _, task in self._busy.values()], return_when=asyncio.FIRST_COMPLETED)
                self._busy = {name: busy for name, busy in self._busy.items() if not busy[1].done()}
                self.advance()
            ending = self._limit or "no answer was admitted"
        finally:
            self._is_open = False
            for _, task in self._busy.values():
                self._withdraw(task)
            await asyncio.gather(*(task for _, task in self._busy.values()), return_exceptions=True)
            self.close_out(ending)
            if self._limit:
                self._round.record({"type": "attached", "text": f"The room has stopped, since {self._limit}."})

    def close_out(self, reason: str) -> None:
        """Agents and functions act only within a round, so nothing may go on waiting for them."""
        state, decree = self._state, self._round.decree
        for number in sorted(state.stranded):
            if number in state.votes:
                decree(Act("rejection", to=(state.acts[number].sender,), about=number, reason=reason))
        for name in [name for name in state.present if not state.is_person(name)]:
            for request in sorted(state.unanswered[name]):
                decree(Act("cancel", to=(name,), about=request, reason=reason))
        self._waiting.clear()

    def _withdraw(self, task: asyncio.Task[None]) -> None:
        """Only once: a second cancel would cut short the stopping of its engine."""
        if task not in self._withdrawn:
            self._withdrawn.add(task)
            task.cancel()

    def _may_react(self, seat: Seat, cue: Cue) -> bool:
        round, setup = self._round, self._setup
        if seat.person:
            is_here = seat.name == round.opening.sender and round.audience.can_ask and not round.audience.sender
            return cue.task == "judge" and is_here
        if self._turns >= setup.max_turns:
            self._limit = f"its limit of {count(setup.max_turns, 'turn')} is reached"
        elif setup.max_cost and (round.turn.usage.cost or 0) >= setup.max_cost:
            self._limit = f"its limit of cost, {setup.max_cost:g}, is reached"
        self._turns += 1
        return not self._limit

    async def _react(self, seat: Seat, cue: Cue) -> None:
        round = self._round
        try:
            if seat.person:
                await self._ask_person(cue)
            elif seat.function:
                for act in _acts(await round.runner.do(lambda: _call(seat, cue.act, round.room)), cue):
                    round.submit(act)
            else:
                await round.room.voice(seat).react(cue, round)
        except Exception as error:
            cause = str(error) if isinstance(error, DiploidError) else repr(error)
            self.failures.append(round.chat.masker().data(f"{seat.name} has failed: {cause}"))
            if cue.task == "judge" and cue.is_due(self._state):
                round.submit(replace(cue.draft, text=one_line(self.failures[-1], 400)))
            elif cue.draft.kind == "reply" and cue.is_due(self._state):
                round.decree(Act("cancel", to=(seat.name,), about=cue.draft.about, reason=one_line(cause, 400)))

    async def _ask_person(self, cue: Cue) -> None:
        self._round.put(question := Question(line(cue.act), "other", cue.act.text, "room"))
        try:
            decision = await asyncio.wrap_future(question.decision)
        finally:
            question.decision.cancel()
        self._round.submit(replace(cue.draft, kind="reject" if decision == "deny" else "approve"))


def _call(seat: Seat, act: Act, room: object) -> Any:
    assert seat.function
    with working_for(room):
        result = seat.function(act)
        return wait_for(result) if inspect.isawaitable(result) else result


def _acts(result: Any, cue: Cue) -> list[Act]:
    """What a function has returned. It can act only under its own name, and only True approves."""
    given = result if isinstance(result, list) and result else [result]
    if all(isinstance(each, Act) for each in given):
        return [Act(each.kind, str(each.text), names(each.to), operator.index(each.about), cue.seat) for each in given]
    if cue.task == "judge":
        kind = "approve" if is_yes(result) else "reject"
        return [replace(cue.draft, kind=kind, text=result if type(result) is str else "")]
    if result is None and cue.task == "respond":
        return []
    return [replace(cue.draft, text="" if result is None else str(result))]
