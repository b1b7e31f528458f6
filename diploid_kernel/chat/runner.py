"""Runs our tools on the thread that made the request, within the time limit, noting what they read."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ..job import Job
from ..masking import Masker
from ..rpc import Json
from ..tools.tool import Result, Tool, ToolError
from ..wording import duration, one_line
from ..workspace.awaiting import wait_for
from ..workspace.evidence import Evidence
from .request import Audience

if TYPE_CHECKING:
    from .chat import Chat

T = TypeVar("T")

_POLL = 0.25


class Runner:
    def __init__(self, chat: "Chat", audience: Audience, masker: Callable[[], Masker]) -> None:
        self._chat, self._audience, self.masker = chat, audience, masker
        self.evidence = Evidence(chat.workspace, chat.folder, masker)
        self._is_noting = False

    @property
    def has_evidence(self) -> bool:
        return bool(self._is_noting or self.evidence.inputs or self.evidence.steps or self.evidence.error)

    async def do(self, work: Callable[[], T], *, anywhere: bool = False) -> T:
        """Anything that touches the user's objects goes through here, or through `note_later`."""
        self._audience.run(job := Job(lambda _: work(), anywhere=anywhere))
        return await asyncio.wrap_future(job.outcome)

    def note_later(self, work: Callable[[], object], *, anywhere: bool = False) -> None:
        """Take digests while the agent thinks, and before any job that follows."""
        self._is_noting = True
        self._audience.run(Job(lambda _: work(), anywhere=anywhere))

    async def run(self, tool: Tool, arguments: dict[str, Any]) -> Result:
        limit = self._chat.settings.code_timeout
        job: Job[Result] = Job(lambda job: self._work(tool, arguments, job), anywhere=tool.anywhere)
        self._audience.run(job)
        outcome, started = asyncio.wrap_future(job.outcome), time.monotonic()
        try:
            while not (await asyncio.wait([outcome], timeout=_POLL))[0]:
                if not job.outcome.running():  # the clock starts when its thread is free
                    started = time.monotonic()
                    continue
                last_line = self.masker().data(job.progress).strip().replace("\r", "\n").rpartition("\n")[2]
                self._audience.tell({"type": "status", "text": f"running {tool.name} {one_line(last_line)}".strip()})
                if time.monotonic() - started > limit:
                    job.interrupt(f"It was stopped after {duration(limit)}, the user's code_timeout.")
        except asyncio.CancelledError:
            _abandon(job)
            raise
        result = outcome.result()
        result.stopped = bool(job.stop_reason)
        if result.reads:
            self.note_later(lambda: self.evidence.note(result.reads), anywhere=tool.anywhere)
        return result

    def _work(self, tool: Tool, arguments: dict[str, Any], job: Job[Result]) -> Result:
        def call() -> Any:
            value = tool.call(arguments)
            return wait_for(value) if inspect.iscoroutinefunction(tool.function) else value

        def perform() -> Result:
            assert self._chat.workspace
            return self._chat.workspace.perform(call, job, self.masker)

        if tool.name == "run_python":
            return self.evidence.run_step(arguments["code"], perform)
        if tool.kind != "read" and not tool.anywhere:
            return perform()
        try:
            with job.interruptible():
                result: Result = call()
        except KeyboardInterrupt:
            raise ToolError(job.stop_reason) from None
        result.text = self.masker().data(result.text)
        return result


def result_event(call_id: str, result: Result) -> Json:
    status = "stopped" if result.stopped else "failed" if result.failed else "completed"
    output = result.shown or result.text
    event = {"type": "tool", "id": call_id, "status": status, "output": output, "outputs": result.outputs}
    return event if result.check is None else {**event, "check": result.check}


def _abandon(job: Job[Result]) -> None:
    """Again and again, since code can catch an interrupt."""
    if not job.outcome.cancel() and not job.outcome.done():
        job.interrupt("The call was cancelled.")
        asyncio.get_running_loop().call_later(1, _abandon, job)
