"""What the user should hear about a chat's state, once, with a turn."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..acp.engine import Engine, presets
from ..wording import count, one_line

if TYPE_CHECKING:
    from .chat import Chat


def notices(engine: Engine, chat: "Chat") -> Iterator[str]:
    settings, journal = chat.settings, chat.journal
    if engine.name not in journal.state.engines_used and engine.hint:
        yield engine.hint
        yield from (each.install_advice for each in presets().values() if each.lacks_adapter)
    if settings.withheld:
        names = ", ".join(settings.withheld)
        yield f"{settings.project_file} is not trusted, so these are ignored: {names}. See /trust."
    for name, (_, problem) in chat.plugins.registry.failed.items():
        yield f"The plugin {name} is enabled, and not running. {one_line(problem, 300)}"
    if left := ", ".join(work.id for work in chat.work.unfinished()):
        yield f"Background work is left unfinished: {one_line(left, 200)}. See /subagents."
    if journal.state.damaged_lines:
        yield f"Skipped {count(journal.state.damaged_lines, 'damaged line')} in {journal.file.path}."
