"""Finds the skills in a list of folders. The first of each name counts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ..errors import SettingsError
from ..textfiles import listing, read_text
from .skill import FILE, Skill, parse_skill


@dataclass
class Catalogue:
    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # one skill that cannot be read does not stop the others

    def add(self, origin: str, folder: str) -> None:
        for entry in sorted(listing(folder).values()):
            try:
                if path := listing(entry).get(FILE.lower()):
                    skill = parse_skill(read_text(path), path, origin)
                    self.skills.setdefault(skill.name, skill)
            except SettingsError as error:
                self.problems.append(f"A skill is skipped. {error}")


def find_skills(folders: Iterable[tuple[str, str]]) -> Catalogue:
    """`folders` are (origin, path). The shipped skills come last, so that any can be replaced."""
    found = Catalogue()
    for origin, folder in folders:
        found.add(origin, folder)
    for name, skill in _shipped().skills.items():
        found.skills.setdefault(name, skill)
    return found


@cache
def _shipped() -> Catalogue:
    found = Catalogue()
    found.add("shipped", str(Path(__file__).with_name("shipped")))
    return found
