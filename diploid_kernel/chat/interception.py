"""Lets plugins answer, rewrite or refuse a turn before any engine is started, and answer a cell's error."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from ..errors import DiploidError, Refused
from ..plugins.base import Answer, Run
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


async def intercept(
    chat: "Chat", request: Request, audience: Audience, rewrite: Callable[[str, str], None]
) -> tuple[str, Answer] | None:
    """The plugin that answers, if one does. An agent's command or a message of background work is for the model."""
    unheeded = (Answer, Run) if request.is_command or request.work else ()
    verdict = await chat.plugins.guard("before_turn", unheeded, message=request.text)
    if verdict.rewrite:
        name, text = verdict.rewrite
        if (text := _still_a_command(request.text, text) if request.is_command else text) != request.text:
            rewrite(name, text)
    if not verdict.answer:
        return None
    name, answer = verdict.answer
    return name, await _carry_out(chat, answer, audience) if isinstance(answer, Run) else answer


def _still_a_command(typed: str, rewritten: str) -> str:
    """Only its argument can be rewritten."""
    word, *argument = typed.split(None, 1)
    return f"{word} {rewritten.replace(word, '', 1).strip()}" if argument and rewritten != typed else typed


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
