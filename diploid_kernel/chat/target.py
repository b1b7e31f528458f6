"""Who is to answer, with which model and tools."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..acp.engine import Engine, resolve
from ..acp.sandbox import Sandbox
from ..errors import DiploidError, ReplayError, SettingsError
from ..journal.journal import identity_folder
from ..rpc import Json

if TYPE_CHECKING:
    from .chat import Chat


@dataclass(frozen=True)
class Target:
    engine: Engine
    model: str | None
    mode: str | None
    start_timeout: float
    outside_servers: Mapping[str, Json]
    refusal: DiploidError | None  # why it must not be started


def find_target(chat: "Chat", engine: str | None, model: str | None, default: Callable[[], str]) -> Target:
    """Who answers next: what one request names, else what a command chose, else the settings."""
    settings = chat.settings
    name = engine or chat.chosen("engine") or settings.engine
    refusal: DiploidError | None = None
    if settings.replay == "only":
        refusal = ReplayError("This needs an engine, and none is started while replay is `only`.")
    elif "engines" in settings.withheld or (not name and "engine" in settings.withheld):
        refusal = SettingsError(
            f"{settings.project_file} names a command or an address, and is not trusted yet. "
            "Read it, then run `%agent /trust` or `diploid trust`."
        )
    usual = settings.engine or default()
    found = resolve(name or usual, settings.engines)
    is_usual = found.key == resolve(usual, settings.engines).key or not settings.engine
    model = model or chat.chosen("model", found) or (settings.model if is_usual else None)
    mode = chat.chosen("mode", found) or (settings.mode if is_usual else None)
    if settings.sandbox:
        skills = [identity_folder(name) / "skills" for name in (settings.identity, "shared")]
        found = replace(
            found, sandbox=Sandbox(chat.engines.folder, settings.writable, tuple(skills), settings.project_file)
        )
    return Target(found, model, mode, settings.start_timeout, outside_servers(chat), refusal)


def outside_servers(chat: "Chat") -> dict[str, Json]:
    def is_on(name: str, server: Json) -> bool:
        chosen = chat.chosen(f"mcp {name}")
        return bool(server.get("enabled", True) if chosen is None else chosen)

    return {name: server for name, server in chat.settings.mcp.items() if is_on(name, server)}
