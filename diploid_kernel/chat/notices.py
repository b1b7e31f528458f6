"""What the user should hear about a chat's state, once, with a turn."""

from collections.abc import Iterator

from ..acp.engine import Engine, presets
from ..journal.journal import Journal
from ..settings.schema import Settings
from ..wording import count


def notices(engine: Engine, settings: Settings, journal: Journal) -> Iterator[str]:
    if engine.name not in journal.state.engines_used and engine.hint:
        yield engine.hint
        yield from (each.install_advice for each in presets().values() if each.lacks_adapter)
    if settings.withheld:
        names = ", ".join(settings.withheld)
        yield f"{settings.project_file} is not trusted, so these are ignored: {names}. See /trust."
    if journal.state.damaged_lines:
        yield f"Skipped {count(journal.state.damaged_lines, 'damaged line')} in {journal.file.path}."
