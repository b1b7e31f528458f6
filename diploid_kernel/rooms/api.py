"""Rooms from Python."""

import copy
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from ..agent import Agent
from ..chat.request import Question
from ..errors import UsageError
from ..exchange import Exchange
from ..journal.act import Act
from ..journal.journal import new_chat_name
from ..journal.turn import Turn
from ..loop import on_loop, submit
from ..replay.place import ScriptPlaces
from ..surroundings import side_view
from .chat import RoomChat, room_of
from .forks import fork
from .names import USER, Names, checked_name, names
from .replaying import RoomReplayer
from .requests import request_for
from .rules import Rule
from .setup import Seat, Setup
from .trace import Trace
from .views import VIEWS, View, newest_first

if TYPE_CHECKING:
    from ..notebook.magic import AgentMagic


class Room:
    """People, agents and functions in one conversation.

    With the extension loaded it is the notebook's room of that name, which `%%agent --room` speaks in. Otherwise,
    or with any of `approve`, `record` and `folder`, which are as for `Agent`, it stands alone. A name that has been
    used before resumes. With `stepped`, seats react one at a time, so the same answers give the same journal.
    """

    def __init__(
        self,
        name: str | None = None,
        rules: Iterable[Rule] | None = None,
        *,
        max_turns: int | None = None,
        max_cost: float | None = None,
        stepped: bool | None = None,
        approve: str | Callable[[Question], bool] | None = None,
        record: str | os.PathLike[str] | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        self.name = checked_name(new_chat_name() if name is None else name)
        self._magic = _magic() if name and not (approve or record or folder) else None
        self._approve = approve if callable(approve) else None
        self._agent: Agent | None = None
        if self._magic:
            self._enter(self._magic.room(self.name, create=True))
        else:
            agent = self._agent = Agent(chat=f"room {self.name}", approve=approve, record=record, folder=folder)
            self._enter(on_loop(lambda: room_of(agent._chat, self.name, create=True)))
        given = {"rules": rules if rules is None else tuple(rules), "max_turns": max_turns, "max_cost": max_cost}
        if changes := {key: value for key, value in {**given, "stepped": stepped}.items() if value is not None}:
            self._change(lambda room: room.declare(replace(room.setup, **changes)))  # type: ignore[arg-type]

    @property
    def trace(self) -> Trace:
        """Every act so far."""
        return on_loop(lambda: Trace(self._room.so_far.acts.values()))

    def seat(
        self,
        name: str,
        function: Callable[[Act], Any] | None = None,
        *,
        person: bool = False,
        engine: str | None = None,
        model: str | None = None,
        identity: str | None = None,
        role: str = "",
        brief: str = "",
        view: str | View = "full",
        follows: Names = (),
    ) -> None:
        """Seat a function, a person, or else an agent. It joins with the next act."""
        seat = Seat(name, role, function, person, engine, model, identity, brief, view, names(follows))
        self._change(lambda room: room.seat(seat))

    def unseat(self, name: str) -> None:
        on_loop(lambda: self._room.unseat(name))

    def ask(self, text: str, to: Names = (), *, by: str = USER) -> Trace:
        """Request an answer of these seats or roles, and wait until the room is quiet."""
        return self.submit(Act("request", text, names(to), sender=by))

    def say(self, text: str, to: Names = (), *, by: str = USER) -> Trace:
        return self.submit(Act("say", text, names(to), sender=by))

    def reply(self, request: int, text: str, *, by: str = USER) -> Trace:
        return self.submit(Act("reply", text, about=request, sender=by))

    def approve(self, held: int, text: str = "", *, by: str = USER) -> Trace:
        return self.submit(Act("approve", text, about=held, sender=by))

    def reject(self, held: int, text: str = "", *, by: str = USER) -> Trace:
        return self.submit(Act("reject", text, about=held, sender=by))

    def interrupt(self, *, by: str = USER) -> Trace:
        """Close the requests that this person has made or owes. From another thread, it cuts into a round."""
        act = on_loop(lambda: self._room.interrupt(by))
        return Trace([act]) if act else self.submit(Act("interrupt", sender=by))

    def compact(self, seat: str, summary: str = "") -> Trace:
        """Replace all but the end of a seat's view with a summary, which an agent writes itself if none is given."""
        return self.submit(Act("summary", summary, (seat,)))

    def submit(self, act: Act) -> Trace:
        """Any act of a person. Returns it, and all that followed from it."""
        request = request_for(replace(act, to=names(act.to)))
        if self._magic:
            return self._magic.in_room(self.name, request)
        turn = Exchange(self._room, request, side_view(), self._approve, self._replayer).wait()
        assert isinstance(turn, Turn)
        return Trace(turn.acts)

    def view(self, name: str) -> Trace:
        """What a seat may read."""

        def read() -> Trace:
            seat, state = self._room.setup.seats.get(name.lower()), self._room.so_far
            if not seat and name.lower() not in state.present:
                raise UsageError(f"{self.name} has no seat {name}.")
            return Trace(list(newest_first(state, name.lower(), seat.reads if seat else VIEWS["full"]))[::-1])

        return on_loop(read)

    def fork(self, name: str, upto: int | None = None) -> "Room":
        """A room with the same seats and rules, and the acts up to that number."""
        other = copy.copy(self)
        other._enter(on_loop(lambda: fork(self._room, name, upto)))
        return other

    def close(self) -> None:
        """End its engines and release its journal. Speaking again reopens them."""
        submit(self._room.close()).result()
        if self._agent and not any(room.mind.opened for room in self._room.parent.rooms.values()):
            self._agent.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ipython_display_(self) -> None:
        self.trace._ipython_display_()

    def _enter(self, room: RoomChat) -> None:
        self.name, self._room = room.room_name, room
        self._replayer = RoomReplayer(room, ScriptPlaces())

    def _change(self, change: Callable[[RoomChat], None]) -> None:
        """Code that sets a room up says all of it, so that running it again from the top gives the same room."""

        def declare() -> None:
            with self._room.parent.journal.held():
                self._room.declared = self._room.declared or Setup()
                change(self._room)

        on_loop(declare)


def _magic() -> "AgentMagic | None":
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    magics = shell.magics_manager.registry.get("DiploidMagics") if shell else None
    return magics.magic if magics else None
