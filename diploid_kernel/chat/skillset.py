"""A chat's skills: where they come from, and which of them a prompt carries."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..acp.engine import Engine
from ..errors import UsageError, suggest
from ..identity.persona import SHARED
from ..skills.catalogue import Catalogue, find_skills
from ..skills.skill import Skill

if TYPE_CHECKING:
    from .chat import Chat

State = Literal["on", "on demand", "off"]

_PLACEHOLDER = re.compile(r"\{(persona|profile_root|chat_id|sessions_root)\}")  # diploid-agent's


class Skillset:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat

    def folder(self, origin: str) -> Path:
        """Where a new skill of this origin goes."""
        return Path(next(folder for each, folder in self._folders() if each == origin))

    def catalogue(self) -> Catalogue:
        return find_skills(self._folders())

    def get(self, name: str) -> Skill:
        found = self.catalogue()
        if not (skill := found.skills.get(name.lower().removeprefix("/"))):
            raise UsageError(" ".join([f"There is no skill {name}.", suggest(name, found.skills), *found.problems]))
        return skill

    def state(self, skill: Skill) -> State:
        if (chosen := self._chat.chosen(f"skill {skill.name}")) is not None:
            return "on demand" if chosen == "auto" else "on" if chosen else "off"
        return "on" if skill.origin in ("chat", "shipped") else "on demand"

    def on_demand(self, found: Catalogue) -> list[Skill]:
        return [skill for skill in found.skills.values() if skill.is_for_model and self.state(skill) == "on demand"]

    def in_force(self, found: Catalogue, message: str, engine: Engine) -> list[Skill]:
        """Those that the message calls come first. One that was called stays, so that an edit reaches the agent."""
        called, others = [], []
        for skill in found.skills.values():
            if (state := self.state(skill)) == "off" or (skill.origin == "shipped" and not self._suits(skill, engine)):
                continue
            if skill.is_called_by(message):
                called.append(skill)
            elif state == "on" or skill.name in self.called:
                others.append(skill)
        return called + others

    @property
    def called(self) -> set[str]:
        """The skills that this session has called for."""
        return self._chat.mind.called_skills.setdefault(self._chat.journal.state.session.number, set())

    def note_calls(self, found: Catalogue, message: str) -> None:
        self.called.update(name for name, skill in found.skills.items() if skill.is_called_by(message))

    def is_command(self, line: str) -> bool:
        """Whether a line such as `/review the model` calls a skill."""
        skill = self.catalogue().skills.get(line.split()[0][1:].lower())
        return bool(skill and self.state(skill) != "off")

    def instructions(self, skill: Skill) -> str:
        where = "" if skill.origin == "shipped" else f' folder="{os.path.dirname(skill.path)}"'
        return f'<skill name="{skill.name}"{where}>\n{_PLACEHOLDER.sub(self._value, skill.body)}\n</skill>'

    def _value(self, placeholder: re.Match[str]) -> str:
        identity = self._chat.mind.identity
        values = {
            "persona": identity.name,
            "profile_root": identity.source,
            "chat_id": self._chat.name,
            "sessions_root": identity.folder / "chats",
        }
        return str(values[placeholder[1]])

    def _suits(self, skill: Skill, engine: Engine) -> bool:
        """Ours are about our tools."""
        return engine.takes_tools and (skill.name != "notebook" or self._chat.workspace is not None)

    def _folders(self) -> list[tuple[str, str]]:
        identity = self._chat.mind.identity
        own, source = str(identity.folder), str(identity.source)
        folders = [
            ("chat", str(self._chat.journal.file.path).removesuffix(".jsonl") + ".skills"),
            ("identity", f"{own}/skills"),
            ("identity", f"{source}/skills"),
            ("library", f"{own}/library"),
            ("shared", f"{os.path.dirname(own)}/{SHARED}/skills"),
            ("shared", f"{os.path.dirname(source)}/{SHARED}/skills"),
        ]
        return list(dict.fromkeys(folders))
