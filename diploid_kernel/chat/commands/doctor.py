"""/doctor: checks everything that a turn needs, without spending one."""

import platform
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from ... import __version__
from ...acp.engine import presets
from ...acp.fields import mapping, string
from ...errors import DiploidError, SettingsError
from ..report import Report, Table
from .engines import attach
from .table import Call, command

FAILED = "✗"


@command("doctor", waits=True, rerun="shown")
async def doctor(call: Call) -> Report:
    """Check the settings, the journal and the engine"""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("ipykernel", "ipywidgets"))
    rows = [("✓", "Versions", f"diploid-kernel {__version__}, Python {platform.python_version()}, {libraries}")]
    checks: dict[str, Callable[[Call], Awaitable[str]]] = {
        "Settings": _settings,
        "Journal": _journal,
        "Engine": _engine,
    }
    for label, check in checks.items():
        try:
            rows.append(("✓", label, await check(call)))
        except DiploidError as error:
            rows.append((FAILED, label, str(error)))
    rows += [("!", engine.name, engine.install_advice) for engine in presets().values() if engine.lacks_adapter]
    return Report(Table(rows, ("", "Check", "Result")))


async def _settings(call: Call) -> str:
    call.chat.refresh_settings()
    settings = call.chat.settings
    if settings.withheld:
        raise SettingsError(f"{settings.project_file} needs /trust for: {', '.join(settings.withheld)}.")
    return ", ".join(dict.fromkeys(settings.origins.values())) or "all defaults"


async def _journal(call: Call) -> str:
    call.chat.journal.write()
    return str(call.chat.journal.file.path)


async def _engine(call: Call) -> str:
    live = await attach(call)
    connection = live.connection
    info = mapping(connection.hello.get("agentInfo"))
    abilities = [method for method in ("resume", "load", "fork") if connection.offers(method)]
    facts = {
        "agent": f"{string(info.get('name'))} {string(info.get('version'))}".strip(),
        "model": live.current("model"),
        "mode": live.current("mode"),
        "can": ", ".join(abilities),
    }
    return "; ".join([f"{connection.engine.name} started", *(f"{k} {v}" for k, v in facts.items() if v)])
