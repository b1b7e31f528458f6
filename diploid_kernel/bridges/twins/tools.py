"""The agent's tools for its twins. Their docstrings are what it reads."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from ...chat.chat import Chat
from ...tools.tool import Result, Tool
from ...wording import one_line
from ..peers.peering import UNTRUSTED, outcome
from .borrowing import borrow, describe_peers

if TYPE_CHECKING:
    from .bridge import Twins


def twins_tools(twins: "Twins", chat: Chat) -> list[Tool]:
    def twins_send(agent: str, message: str) -> Result:
        """Send a message to a twin, which is another agent. Its answer comes later: see twins_read."""
        return outcome(twins.send_for_agent(chat, agent, message))

    def twins_read(agent: str, last: int = 5) -> Result:
        """Read the last messages to and from a twin."""
        return outcome(twins.read_for_agent(agent, last))

    def twins_peers() -> Result:
        """List the twins, what each is doing, and the tools that each offers to twins_call."""
        return _untrusted(outcome(describe_peers(twins)))

    def twins_call(agent: str, tool: str, params: dict[str, Any] | None = None) -> Result:
        """Run one of a twin's tools on its side, and wait for the result."""
        return _untrusted(outcome(borrow(twins, agent, tool, params or {})))

    def twins_phase(phase: str) -> Result:
        """Tell the twins in a few words what you are doing now."""
        return outcome(twins.set_phase(phase))

    def twins_board() -> Result:
        """Read the task board that you share with the twins."""
        return _untrusted(outcome(twins.on_board(twins.tasks.text)))

    def twins_add_task(description: str, assigned_to: str, goal: str = "") -> Result:
        """Put a subtask on the shared board, under the task with that goal, or else under the newest task."""
        return outcome(twins.on_board(twins.tasks.add, description, assigned_to, goal))

    def twins_update_task(
        id: str, status: Literal["pending", "in_progress", "done"], result: str = "", assigned_to: str = ""
    ) -> Result:
        """Change a subtask on the shared board."""
        return outcome(twins.on_board(twins.tasks.update, id, status, result, assigned_to))

    def twins_record(item: str, state: Literal["agreed", "pending"]) -> Result:
        """Note on the shared board a point that is agreed, or one that is still open."""
        return outcome(twins.on_board(twins.tasks.record, item, state))

    return [
        Tool(twins_send, asks=True, anywhere=True, title=lambda agent, **_: f"Send to the twin {one_line(agent)}"),
        Tool(twins_read, "read", anywhere=True, title=lambda agent, **_: f"Read the messages of {one_line(agent)}"),
        Tool(twins_peers, "read", anywhere=True, title=lambda: "List the twins"),
        Tool(twins_call, asks=True, anywhere=True, title=lambda agent, tool, **_: one_line(f"Run {tool} at {agent}")),
        Tool(twins_phase, asks=True, anywhere=True, title=lambda phase: "Tell the twins our phase"),
        Tool(twins_board, "read", anywhere=True, title=lambda: "Read the task board"),
        Tool(twins_add_task, asks=True, anywhere=True, title=lambda **_: "Add a task to the board"),
        Tool(twins_update_task, asks=True, anywhere=True, title=lambda id, **_: f"Update the task {one_line(id)}"),
        Tool(twins_record, asks=True, anywhere=True, title=lambda **_: "Note a point on the board"),
    ]


def _untrusted(result: Result) -> Result:
    return replace(result, text=f"{UNTRUSTED}\n{result.text}")
