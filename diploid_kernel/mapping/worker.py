"""What runs on a Dask worker. Its engines serve all of a map's tasks there."""

import asyncio
import pickle
from dataclasses import replace
from pathlib import Path

from ..chat.request import Approve, Question
from ..chat.typed import OutputType
from ..loop import submit
from ..rpc import Json
from .pool import LocalPool
from .row import STOPPED, Row

IDLE = 30  # seconds after which engines end by themselves, since a kernel that was killed dismisses nobody

_crews: dict[str, "_Crew"] = {}  # by map
_dismissed: set[str] = set()


class _Checked(OutputType):
    """The caller makes the value again from the text, so that it is of the caller's own class."""

    def __init__(self, output: OutputType) -> None:
        vars(self).update(vars(output))  # as the caller built it: here, a notebook's annotations would mean nothing

    def read(self, text: str) -> str:
        super().read(text)
        return text


class _Crew:
    """One map's engines on this worker, and the caller's stand-in there."""

    def __init__(self, parcel: bytes) -> None:
        brief, output, approve = pickle.loads(parcel)
        if not brief.folder.is_dir():
            brief = replace(brief, folder=Path.cwd())
        self.pool = LocalPool(brief, output and _Checked(output), workers=1)
        self.busy = 0
        self.timer: asyncio.TimerHandle | None = None
        self._approve: Approve = approve
        self.can_ask = approve is not None

    def tell(self, event: Json) -> None: ...

    def ask(self, question: Question) -> None:
        asyncio.get_running_loop().run_in_executor(None, question.put_to, self._approve)


def answer(name: str, parcel: bytes, prompt: bytes) -> Row:
    """The task. It holds one of the worker's threads, and so there is at most an engine for each."""
    return submit(_answer(name, parcel, prompt.decode(errors="surrogatepass"))).result()


async def dismiss(name: str) -> None:
    """Runs on the worker's own loop."""
    _dismissed.add(name)  # some of its tasks may still be on their way
    await asyncio.wrap_future(submit(_end(name)))


async def _answer(name: str, parcel: bytes, prompt: str) -> Row:
    if name in _dismissed:
        return STOPPED
    crew = _crews[name] = _crews.get(name) or _Crew(parcel)
    if crew.timer:
        crew.timer.cancel()
    crew.busy += 1
    try:
        return await crew.pool.answer(prompt, crew)
    finally:
        crew.busy -= 1
        if not crew.busy:
            crew.timer = asyncio.get_running_loop().call_later(IDLE, lambda: submit(_end(name, if_idle=True)))


async def _end(name: str, *, if_idle: bool = False) -> None:
    if (crew := _crews.get(name)) and not (if_idle and crew.busy):
        del _crews[name]
        await crew.pool.close()
