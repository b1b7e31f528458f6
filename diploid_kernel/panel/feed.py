"""Keeps the pages that show a chat up to date, in few and small messages."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

from ..chat.chat import Chat
from ..journal.session import lineage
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
        self._is_urgent = False  # a turn has begun or ended, which is not to wait for the setup
        self._holds = 0
        self._timer: asyncio.TimerHandle | None = None
        self._last_sent = 0.0

    def snapshot(self, route: Route) -> Json:
        """All that a page needs to start from. Updates follow by the route, with the serial numbers after this one."""
        self._setup_is_stale, self._is_urgent = True, False
        self.flush()
        self.routes.add(route)
        return {"serial": self._serial, "state": self._state, "page": page(self._chat.journal.state.session.head)}

    def note(self, event: Json) -> None:
        kind = event["type"]
        if self._newest and kind in ("tool", "plan"):
            self._newest.touched.add(event.get("id", "plan"))
        elif kind == "kept":
            self._kept.append(event["turn"])
        self._is_urgent |= kind in ("prompt", "end")
        self._setup_is_stale |= kind not in _STREAMING
        self._flush_by(0 if kind == "end" else self._last_sent + _PACE)

    def poke(self) -> None:
        """After a change that the journal does not show."""
        self._setup_is_stale = True
        self._flush_by(0)

    @contextmanager
    def held(self) -> Iterator[None]:
        """What happens meanwhile waits for the `flush` that must follow."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1

    def flush(self, answer: tuple[Route, Json] | None = None) -> None:
        """An answer to a page's call shares the update's message, and so its frame."""
        if self._timer:
            self._timer.cancel()
        self._timer = None
        update = self._update()
        messages = dict.fromkeys(self.routes if update else (), update)
        if answer:
            caller, message = answer
            messages[caller] = message | {"update": messages.get(caller)}
        for route, message in messages.items():
            route(message)
        if self._setup_is_stale or self._state.get("status"):  # which changes with time alone
            self._flush_by(asyncio.get_running_loop().time() + (_PACE if self._setup_is_stale else _TICK))

    def _flush_by(self, due: float) -> None:
        if self.routes and not self._holds and (not self._timer or due < self._timer.when()):
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_at(due, self.flush)

    def _update(self) -> Json:
        now = self._activity()
        if self._setup_is_stale and not self._is_urgent:
            now, self._setup_is_stale = now | self._setup(), False
        changed = {name: value for name, value in now.items() if self._state.get(name, self) != value}
        self._state, self._is_urgent = self._state | now, False
        if not (update := {name: value for name, value in {**self._turns(), "state": changed}.items() if value}):
            return {}
        self._serial, self._last_sent = self._serial + 1, asyncio.get_running_loop().time()
        return {"serial": self._serial, **update}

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
