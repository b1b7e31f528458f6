"""Lets plugins answer, rewrite or refuse a turn before any engine is started, and answer a cell's error."""

from contextlib import nullcontext
from typing import TYPE_CHECKING

from ..errors import DiploidError, Refused
from ..plugins.base import Answer, Rewrite, Run
from ..views.escape import fenced
from ..views.plain import report_text
from . import commands
from .commands.powers import is_powerful
from .commands.table import Call
from .report import Block, Markdown, Report
from .request import Audience, Request

if TYPE_CHECKING:
    from .chat import Chat

_WAIT_FOR_THIS_TURN = ("continue", "identity", "restart", "stop", "room", "graceful-restart")


async def intercept(chat: "Chat", request: Request, audience: Audience) -> tuple[str, Answer | Rewrite | None]:
    """A plugin's name and its verdict. A message of background work is for the model, so no plugin answers it."""
    unheeded = (Answer, Run, Rewrite) if request.is_command else (Answer, Run) if request.work else ()
    name, verdict = await chat.plugins.guard("before_turn", unheeded, message=request.text)
    return name, await _carry_out(chat, verdict, audience) if isinstance(verdict, Run) else verdict


class CellErrors:
    """Responds to a request whose text is a traceback."""

    def __init__(self, chat: "Chat") -> None:
        self._chat = chat

    async def respond(self, request: Request, audience: Audience) -> Report:
        chat = self._chat
        blocks: list[Block] = []
        for plugin, verdict in list(chat.plugins.ask("on_cell_error", error=request.text)):
            try:
                async with chat.its_turn(audience) if isinstance(verdict, Run) else nullcontext():
                    answer = await _carry_out(chat, verdict, audience) if isinstance(verdict, Run) else verdict
                blocks.append(Markdown(chat.masker().data(f"**{plugin.name}:** {getattr(answer, 'text', answer)}")))
            except DiploidError as error:
                blocks.append(f"{plugin.name}: {error}")
        chat.plugins.save(to_disk=True)
        return Report(*blocks)


async def _carry_out(chat: "Chat", verdict: Run, audience: Audience) -> Answer:
    command, (_, argument) = commands.find(verdict.line, chat), commands.parts(verdict.line)
    # A persona may be someone else's, so its reflexes must not change what may run.
    is_for_people = command and (command.name in _WAIT_FOR_THIS_TURN or is_powerful(chat, command.name, argument))
    if not command or is_for_people or argument == "wait":
        raise Refused(f"A plugin cannot run {verdict.line}. Type it yourself, or change the rule that names it.")
    await chat.plugins.guard("before_command", line=verdict.line.strip())
    report = await command.run(Call(chat, argument, audience))
    assert isinstance(report, Report)
    return Answer(f"`/{command.name}`\n\n{fenced(report_text(report), 'text')}")
