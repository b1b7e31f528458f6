"""The agent's own tools for background work. Their docstrings are what it reads."""

import time
from typing import TYPE_CHECKING, Any

from ..chat.request import Request
from ..errors import UsageError
from ..loop import submit
from ..tools.tool import Result, Tool
from ..wording import clip, duration, one_line
from .guards import screened_or_withheld
from .reports import standing

if TYPE_CHECKING:
    from ..chat.chat import Chat

_MOST_LISTED = 30
_MOST_WAKES = 3
_LATEST_WAKE = 7 * 86400


def subagent_tools(chat: "Chat") -> list[Tool]:
    def harness_subagent(prompt: str, context: str = "") -> Result:
        """Have a long or separate task done in the background, by an agent that knows none of this dialogue.

        Say all that it needs. You get its result as a later message, so end your turn and do not wait.
        """
        id = submit(_add(chat, "task", f"{prompt}\n\n{context}".strip())).result()
        return Result(f"Started {id}. Its result will come as a message.")

    def harness_subagent_status(id: str = "") -> Result:
        """List the background work, or with an id, get that one's whole result."""
        return Result(submit(_status(chat, id)).result())

    return [
        Tool(harness_subagent, title=lambda prompt, **_: f"Start a subagent: {one_line(prompt, 80)}", anywhere=True),
        Tool(harness_subagent_status, "read", title=lambda **_: "Look at the background work", anywhere=True),
    ]


def wake_tool(chat: "Chat") -> Tool:
    def harness_self_wake(message: str, delay_seconds: float) -> Result:
        """Have this message sent to you after a delay, to look again at something that takes time."""
        soonest = chat.work.limits["wake_interval"]
        if not soonest <= delay_seconds <= _LATEST_WAKE:
            raise UsageError(f"The delay must be from {soonest:g} to {_LATEST_WAKE} seconds.")
        id = submit(_add(chat, "wake", message, due=time.time() + delay_seconds)).result()
        return Result(f"{id} will come in {duration(delay_seconds)}.")

    return Tool(harness_self_wake, title=lambda message, **_: f"Set a wake: {one_line(message, 80)}", anywhere=True)


async def _status(chat: "Chat", id: str) -> str:
    """The journal has tasks and results as they came, which a guard may have kept from the model."""
    background = chat.work
    if id:
        work = background.get(id)
        return f"{standing(work, background)}\n{clip(await screened_or_withheld(work.result, chat), 50_000)}"
    lines = [
        f"{work.id} ({standing(work, background)}): {one_line(await screened_or_withheld(work.text, chat))}"
        for work in background.newest(_MOST_LISTED)[::-1]
    ]
    return "\n".join(lines) or "There is none."


async def _add(chat: "Chat", kind: str, text: str, **fields: Any) -> str:
    background = chat.work
    if not chat.running:
        raise UsageError("The turn is over.")
    if background.courier.unattended >= background.limits["unattended"]:
        raise UsageError("Too many turns have gone by without the user. Tell them where things stand, and stop.")
    pending = sum(live.work.kind == "wake" and live.work.by == "agent" for live in background.here())
    if kind == "wake" and pending >= _MOST_WAKES:
        raise UsageError(f"You have {_MOST_WAKES} wakes pending already.")
    return background.add(kind, Request(text), chat.running.audience, by="agent", **fields).work.id
