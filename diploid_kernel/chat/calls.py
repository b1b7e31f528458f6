"""Carries out a call to one of our tools: check it, approve it, run it on the caller's thread, record it."""

import asyncio
import inspect
import time
from typing import TYPE_CHECKING, Any

from ..errors import suggest
from ..job import Job
from ..rpc import Json
from ..tools.tool import SERVER_NAME, Result, Tool, ToolError
from ..wording import duration, one_line
from ..workspace.awaiting import wait_for

if TYPE_CHECKING:
    from .turn import RunningTurn

_POLL = 0.25


async def call_tool(running: "RunningTurn", name: str, given: Json) -> Result:
    tools = running.chat.toolbox.tools
    call = {"id": f"{SERVER_NAME}-{len(running.turn.calls) + 1}", "name": name, "input": given, "ours": True}
    running.record({"type": "tool", **call})
    try:
        if not (tool := tools.get(name)):
            raise ToolError(f"There is no tool {name}. {suggest(name, tools)}")
        arguments = tool.validate(given)
        async with running.one_call_at_a_time:
            call |= {"kind": tool.kind, "title": tool.title(**arguments) if tool.title else name}
            running.record({"type": "tool", "id": call["id"], "kind": tool.kind, "title": call["title"]})
            decision = await running.approve({**call, "name": f"mcp__{SERVER_NAME}__{name}"}, asks=tool.asks)
            if decision in ("deny", "cancel"):
                reason = running.turn.calls[str(call["id"])].approval or "stopped"
                return Result(f"Nothing ran: the call was {reason}. Do not try another way round it.", failed=True)
            running.record({"type": "tool", "id": call["id"], "status": "in_progress"})
            result = await _run(running, tool, arguments)
    except ToolError as error:
        result = Result(running.masker().data(str(error)), failed=True)
    status = "failed" if result.failed else "completed"
    running.record(
        {"type": "tool", "id": call["id"], "status": status, "output": result.text, "outputs": result.outputs}
    )
    return result


async def _run(running: "RunningTurn", tool: Tool, arguments: dict[str, Any]) -> Result:
    workspace, limit = running.chat.workspace, running.chat.settings.code_timeout
    assert workspace

    def call() -> Any:
        value = tool.call(arguments)
        return wait_for(value) if inspect.iscoroutinefunction(tool.function) else value

    def work(job: Job[Result]) -> Result:
        if tool.kind != "read":
            return workspace.perform(call, job, running.masker)
        try:
            with job.interruptible():
                result: Result = call()
        except KeyboardInterrupt:
            raise ToolError(job.stop_reason) from None
        return Result(running.masker().data(result.text), result.images)

    job = Job(work)
    outcome = running.hand_over(job)
    started = time.monotonic()
    try:
        while not (await asyncio.wait([outcome], timeout=_POLL))[0]:
            last_line = running.masker().data(job.progress).strip().replace("\r", "\n").rpartition("\n")[2]
            running.record({"type": "status", "text": f"running {tool.name} {one_line(last_line)}".strip()})
            if time.monotonic() - started > limit:
                job.interrupt(f"It was stopped after {duration(limit)}, the user's code_timeout.")
    except asyncio.CancelledError:
        _abandon(job)
        raise
    return outcome.result()


def _abandon(job: Job[Result]) -> None:
    """Again and again, since code can catch an interrupt."""
    if not job.outcome.cancel() and not job.outcome.done():
        job.interrupt("The call was cancelled.")
        asyncio.get_running_loop().call_later(1, _abandon, job)
