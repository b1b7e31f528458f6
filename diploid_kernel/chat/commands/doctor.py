"""/doctor: checks everything that a turn needs, without spending one."""

import platform
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from ... import __version__
from ...acp.engine import presets
from ...acp.fields import mapping, string
from ...bridges.kinds import check as check_bridges
from ...builtin.starter.extra import missing_extra
from ...errors import DiploidError, EngineNotFound, SettingsError
from ...loop import aside
from ...wording import count
from ..recall import memories
from ..report import Report, Table
from .engines import attach
from .table import Call, command

FAILED = "✗"


@command("doctor", waits=True, rerun="shown")
async def doctor(call: Call) -> Report:
    """Check the settings, the journal, the identity and the engine"""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("ipykernel", "ipywidgets"))
    rows = [("✓", "Versions", f"diploid-kernel {__version__}, Python {platform.python_version()}, {libraries}")]
    checks: dict[str, Callable[[Call], Awaitable[str]]] = {
        "Settings": _settings,
        "Journal": _journal,
        "Identity": _identity,
        "Memory": _memory,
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
    check_bridges(settings)
    return ", ".join(dict.fromkeys(settings.origins.values())) or "all defaults"


async def _journal(call: Call) -> str:
    call.chat.journal.write()
    return str(call.chat.journal.file.path)


async def _identity(call: Call) -> str:
    identity, found = call.chat.mind.identity, call.chat.skills.catalogue()
    persona = identity.persona()
    if found.problems:
        raise SettingsError(" ".join(found.problems))
    size = count(len(persona.text) + len(persona.notes), "character")
    return f"{identity.name}: {size} of persona in {identity.source}; {count(len(found.skills), 'skill')}"


async def _memory(call: Call) -> str:
    memory = call.chat.memory
    size, notice = await aside(lambda: (len(memory), memory.recall("doctor", 1).notice))
    return f"{call.chat.settings.memory.get('backend', 'local')}: {memories(size)}. {notice}".strip()


async def _engine(call: Call) -> str:
    if call.chat.target().engine.name == "starter" and (problem := missing_extra()):
        raise EngineNotFound(problem.replace("\n", " "))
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
