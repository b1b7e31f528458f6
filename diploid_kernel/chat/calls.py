"""Carries out a call to one of our tools: check it, approve it, run it, record it."""

from functools import partial
from typing import TYPE_CHECKING

from ..errors import MemoryStoreError, SettingsError, UsageError, suggest
from ..rpc import Json
from ..tools.tool import SERVER_NAME, Result, ToolError
from .runner import result_event

if TYPE_CHECKING:
    from .engine_turn import EngineTurn
    from .turn import RunningTurn


async def call_tool(running: "EngineTurn", name: str, given: Json) -> Result:
    tools, call_id = running.chat.toolbox.tools, f"{SERVER_NAME}-{len(running.turn.calls) + 1}"
    for index, (code, result) in enumerate(running.already_run):
        if name == "run_python" and given == {"code": code}:  # a replay ran it just now, and it must not run twice
            del running.already_run[index]
            return result
    call = {"id": call_id, "name": name, "input": given, "ours": True}
    running.record({"type": "tool", **call})
    try:
        if not (tool := tools.get(name)):
            raise ToolError(f"There is no tool {name}. {suggest(name, tools)}")
        arguments = tool.validate(given)
        async with running.one_call_at_a_time:
            call |= {"kind": tool.kind, "title": tool.title(**arguments) if tool.title else name}
            running.record({"type": "tool", "id": call_id, "kind": tool.kind, "title": call["title"]})
            if tool.diff:
                call |= {"input": None, "diff": await running.runner.do(partial(tool.diff, **arguments), anywhere=True)}
                running.record({"type": "tool", "id": call_id, "diff": call["diff"]})
            asked = {**call, "name": f"mcp__{SERVER_NAME}__{name}", "each_time": tool.each_time}
            decision = await running.approve(asked, asks=tool.asks)
            if decision in ("deny", "cancel"):
                reason = running.turn.calls[call_id].approval or "stopped"
                return Result(f"Nothing ran: the call was {reason}. Do not try another way round it.", failed=True)
            running.record({"type": "tool", "id": call_id, "status": "in_progress", "ran": True})
            result = await running.runner.run(tool, arguments)
    except (ToolError, UsageError, SettingsError, MemoryStoreError) as error:
        result = Result(running.runner.masker().data(str(error)), failed=True)
    running.record_use(result.memories, result_event(call_id, result))
    return result


def record_step(running: "RunningTurn", code: str, result: Result) -> None:
    """A step that a replay has run belongs to the turn that takes over from it."""
    call = {"id": f"{SERVER_NAME}-{len(running.turn.calls) + 1}", "name": "run_python", "input": {"code": code}}
    facts = {"title": "Run Python", "kind": "execute", "approval": "replayed", "ours": True, "ran": True}
    running.record({**call, **facts, **result_event(str(call["id"]), result)})
