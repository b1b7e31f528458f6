"""Keeps the pages that show a chat up to date, in few and small messages."""

import asyncio
from collections.abc import Callable
from itertools import islice

from ..chat.chat import Chat
from ..journal.state import lineage
from ..journal.turn import Turn
from ..rpc import Json
from .turns import Progress, facts, whole

Route = Callable[[Json], object]

_PAGE = 20  # turns
_PACE = 1 / 10  # each update costs the browser a frame
_TICK = 0.25
_STREAMING = ("text", "thought", "tool", "plan")


class Feed:
    def __init__(self, chat: Chat, activity: Callable[[], Json], setup: Callable[[], Json]) -> None:
        """Both give named pieces of state, each sent when it changes. `setup` is too costly for every chunk."""
        self._chat, self._activity, self._setup = chat, activity, setup
        self.routes: set[Route] = set()
        self._serial = 0
        self._state: Json = {}
        self._newest: Progress | None = None
        self._kept: list[int] = []
        self._setup_is_stale = True
        self._timer: asyncio.TimerHandle | None = None
        self._flushed = 0.0

    def snapshot(self, route: Route) -> Json:
        """All that a page needs to start from. Updates follow by the route, with the serial numbers after this one."""
        self._setup_is_stale = True
        self.flush()
        self.routes.add(route)
        return {"serial": self._serial, "state": self._state, "page": page(self._chat.journal.state.session.head)}

    def note(self, event: Json) -> None:
        kind = event["type"]
        if self._newest and kind in ("tool", "plan"):
            self._newest.touched.add(event.get("id", "plan"))
        elif kind == "kept":
            self._kept.append(event["turn"])
        self.poke(setup=kind not in _STREAMING, wait=0 if kind == "end" else _PACE)

    def poke(self, *, setup: bool = False, wait: float = _PACE) -> None:
        self._setup_is_stale |= setup
        loop, due = asyncio.get_running_loop(), self._flushed + wait
        if self.routes and (not self._timer or due < self._timer.when()):
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_at(due, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._flushed = None, asyncio.get_running_loop().time()
        now = self._activity() | (self._setup() if self._setup_is_stale else {})
        changed = {name: value for name, value in now.items() if self._state.get(name, self) != value}
        self._state, self._setup_is_stale = self._state | now, False
        if update := {name: value for name, value in {**self._turns(), "state": changed}.items() if value}:
            self._serial += 1
            for route in self.routes:
                route({"serial": self._serial, **update})
        if now["status"]:  # it changes with time alone
            self.poke(wait=_TICK)

    def _turns(self) -> Json:
        state, shown = self._chat.journal.state, self._newest
        head, old = state.session.head, shown.turn if shown else None
        changes = [{"number": number, "parts": [], "facts": facts(state.turns[number])} for number in self._kept]
        changes += filter(None, [shown.news() if shown else None])
        self._kept.clear()
        if head is old:
            return {"changes": changes}
        self._newest = Progress(head) if head else None
        new = list(islice(lineage(head, until=old), _PAGE))
        if new and new[-1].parent is old:
            return {"changes": changes, "turns": [whole(turn) for turn in reversed(new)]}
        return {"page": page(head)}


def page(newest: Turn | None) -> Json:
    turns = list(islice(lineage(newest), _PAGE))[::-1]
    return {"turns": [whole(turn) for turn in turns], "more": bool(turns and turns[0].parent)}
