"""One SKILL.md: YAML front matter, then instructions."""

import os
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from ..errors import SettingsError, UsageError
from ..home import write_private
from ..wording import one_line

FILE = "SKILL.md"

_NAME = re.compile(r"\w[\w-]{0,63}")
_FRONT_MATTER = re.compile(r"---[^\S\n]*\n(.*?)^(?:---|\.\.\.)[^\S\n]*$", re.S | re.M)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    path: str
    origin: str  # chat, identity, library, shared or shipped
    phrases: tuple[str, ...] = ()
    is_for_model: bool = True  # the model may choose it, and not only the user

    def is_called_by(self, message: str) -> bool:
        return bool(self._call.search(message))

    @cached_property
    def _call(self) -> re.Pattern[str]:
        # Only ASCII letters make a boundary, since Chinese and Japanese put no spaces between words.
        phrases = (r"\s+".join(map(re.escape, phrase.split())) for phrase in self.phrases)
        whole = [rf"(?<![a-z0-9]){phrase}(?![a-z0-9])" for phrase in phrases]
        return re.compile("|".join([rf"(?<![\w/.~])/{re.escape(self.name)}(?![\w/-]|\.\w)", *whole]), re.I)


@lru_cache(maxsize=512)
def parse_skill(text: str, path: str, origin: str) -> Skill:
    front = _FRONT_MATTER.match(text)
    if not front and text.startswith("---"):
        raise SettingsError(f"{path} has no line of --- to end its front matter.")
    fields = _fields(front[1], path) if front else {}
    if not (body := text[front.end() :].strip() if front else text):
        raise SettingsError(f"{path} has no instructions.")
    name = "-".join(str(fields.get("name") or os.path.basename(os.path.dirname(path))).lower().split())
    if not _NAME.fullmatch(name):
        raise SettingsError(f"{path} needs a `name` of up to 64 letters, digits, - or _.")
    given = fields.get("triggers") or []
    triggers = [str(each).strip() for each in (given.split(",") if isinstance(given, str) else given)]
    callers = {each.lower() for each in triggers} & {"user", "model"}
    return Skill(
        name,
        one_line(str(fields.get("description") or body.partition("\n")[0].lstrip("# ")), 1024),
        body,
        path,
        origin,
        tuple(each for each in triggers if each and each.lower() not in callers),
        callers != {"user"} and str(fields.get("disable-model-invocation")).lower() != "true",
    )


def skill_path(folder: Path, name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise UsageError(f"A skill's name has up to 64 letters, digits, - or _, unlike {one_line(name, 80)!r}.")
    return folder / name.lower() / FILE


def skill_text(name: str, description: str, body: str) -> str:
    import yaml

    fields = {"name": name.lower(), "description": " ".join(description.split())}
    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=2**20)}---\n\n{body.strip()}"


def write_skill(path: Path, text: str) -> None:
    """Only what can be read back, under the name of its folder."""
    if (name := parse_skill(text, str(path), "").name) != path.parent.name:
        raise UsageError(f"The front matter names this skill {name}, not {path.parent.name}. Make them agree.")
    try:
        write_private(path, f"{text}\n".encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _fields(front: str, path: str) -> dict[str, Any]:
    import yaml

    from ..plain_yaml import PlainLoader

    try:
        fields = yaml.load(front.replace("\xa0", " "), PlainLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 2}" if mark else ""
        advice = "Put a value that holds a colon in quotes, and indent with spaces."
        raise SettingsError(f"{path}{where} is not valid YAML. {advice}") from None
    if not isinstance(fields, dict):
        raise SettingsError(f"The front matter of {path} must be lines of `name: value`.")
    return {key.strip().lower().replace("_", "-"): value for key, value in fields.items()}
