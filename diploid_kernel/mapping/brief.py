"""All that the rows of one map share, fixed as it starts. It travels, so a worker needs none of the user's files."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..chat.budget.budget import Budget
from ..chat.budget.scene import Scene, news
from ..chat.chat import Chat
from ..chat.recall import recall
from ..chat.target import Target
from ..loop import aside
from ..replay.store import short_digest
from ..settings.schema import Settings

_NOTES = "persona_memory"  # the one optional block that a row gets


@dataclass(frozen=True)
class Brief:
    target: Target
    settings: Settings
    folder: Path
    standing: str  # the persona, its notes and the promoted facts
    persona: str  # a digest; empty if there is none
    names_engine: bool  # else it is whichever was found installed
    notices: tuple[str, ...]

    @classmethod
    async def of(cls, chat: Chat) -> "Brief":
        chat.refresh_settings()
        chat.plugins.refresh()
        settings, target = chat.settings, chat.target()
        engine = replace(target.engine, takes_tools=False)
        allowed = [_NOTES] * bool(chat.budget(engine).cap(_NOTES))
        budget = Budget({**settings.budget, "allow": allowed}, engine, chat.journal.state)
        scene = Scene(chat, engine, chat.masker(), budget)
        scene.recalled = await aside(partial(recall, chat.memory, "", budget.cap("promoted"), 0, small=True))
        standing = "\n\n".join(news(scene, {}).texts.values())
        notices = [*scene.notices, *scene.recalled.notices]
        if settings.withheld:
            notices.append(f"{settings.project_file} is not trusted, so {', '.join(settings.withheld)} did not apply.")
        # `standing` is already cut to size, and is all that a row is told.
        as_it_is = {"allow": [], "caps": {"identity": 2 * len(standing) + 100}}
        return cls(
            replace(target, engine=engine, outside_servers={}),
            replace(settings, engines={}, mcp={}, memory={}, budget=as_it_is),
            chat.folder,
            standing,
            scene.persona.text and short_digest(scene.persona.text),
            bool(settings.engine or chat.chosen("engine")),
            tuple(notices),
        )
