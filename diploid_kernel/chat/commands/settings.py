"""Commands that show and change settings."""

from typing import Any

from ...errors import UsageError
from ...masking import current_masker
from ...settings.files import NAME, project_file
from ...settings.schema import PARSERS, WORK_LIMITS, parse
from ...settings.values import combined
from ..approval import put
from ..budget.budget import check_blocks
from ..report import Report, Table
from ..request import Question
from .table import Call, command


@command("config", "[NAME VALUE]", complete=lambda chat: PARSERS)
async def config(call: Call) -> Report:
    """Show the settings and where each came from, or change one until the kernel restarts"""
    chat = call.chat
    names = list(PARSERS)
    if call.argument:
        name, _, value = call.argument.replace("=", " ", "=" in call.argument.split()[0]).partition(" ")
        if name.lower() == "identity" and value:
            raise UsageError("Switch with /identity NAME, or set it in diploid.yaml or DIPLOID_IDENTITY.")
        arguments = combined(chat.arguments, parse({name: value.strip()}, "/config"))
        check_blocks(arguments.get("budget", {}))
        chat.arguments |= arguments
        chat.refresh_settings()
        names = [name.lower().replace("-", "_").partition(".")[0]]
    settings = chat.settings
    rows = [(name, _shown(name, getattr(settings, name)), settings.origins.get(name, "default")) for name in names]
    withheld = ", ".join(settings.withheld)
    return Report(
        Table(rows, ("Setting", "Value", "From")),
        withheld and f"Ignored until you /trust {settings.project_file}: {withheld}.",
    )


@command("trust", rerun="choice")
async def trust(call: Call) -> Report:
    """Let this project's diploid.yaml name commands and loosen approval, until the file changes"""
    if not (file := project_file(call.chat.folder)):
        if call.is_rerun:
            return Report(f"There is no {NAME} here.")
        raise UsageError(f"There is no {NAME} in or above {call.chat.folder}.")
    if not file.trusted:
        if call.is_rerun and not call.audience.can_ask:
            return Report(f"{file.path} is not trusted here.")
        if not call.audience.can_ask:
            raise UsageError(f"Trust needs a person. Read {file.path}, then run `diploid trust` beside it.")
        question = Question(f"Trust {file.path}", "trust", file.text)
        if await put(question, call.audience) == "deny":
            return Report(f"{file.path} is still not trusted.")
        file.trust()
    return Report(f"{file.path} is trusted, until it changes.")


@command("stream_thoughts", "[on | off]", rerun="choice", complete=lambda chat: ("on", "off"))
async def stream_thoughts(call: Call) -> Report:
    """Show or hide the agent's thoughts"""
    if (word := call.argument.lower()) not in ("on", "off", ""):
        raise UsageError("Use /stream_thoughts on, or /stream_thoughts off.")
    if word:
        call.chat.choose("thoughts", word == "on")
    return Report(f"Thoughts are {'shown' if call.chat.chosen('thoughts') else 'hidden'}.")


def _shown(name: str, value: Any) -> str:
    if name in ("memory", "budget", "work"):
        value = WORK_LIMITS | value if name == "work" else value
        value = ", ".join(f"{field}: {each}" for field, each in value.items()).replace("'", "")
    elif isinstance(value, bool):
        value = "on" if value else "off"
    elif isinstance(value, tuple | dict):
        value = ", ".join(map(str, value))
    return current_masker().text(f"{value:g}" if isinstance(value, float) else str(value or "–"))
