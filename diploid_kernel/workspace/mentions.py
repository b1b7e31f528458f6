"""Finds what `@name` in a prompt refers to."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any

from .workspace import Workspace

MOST_MENTIONS = 20

_DECORATOR = r"[ \t]*@[\w.]+(?:\(.*\))?[ \t]*\n"
# Code is matched only so that it is passed over.
_MENTION = re.compile(
    rf"""(?s:```.*?(?:```|\Z)) | ^(?:{_DECORATOR}){{1,9}}[ \t]*(?:def|class|async[ ]def)[ ]
    | (?<![A-Za-z0-9À-ɏ_@./+\\-])@
      (?:"(?P<quoted>[^"\n]{{1,500}})" | In\[(?P<cell>\d{{1,9}})\] | (?P<word>[\w~./\\-]{{1,500}}))""",
    re.M | re.X,
)


@dataclass
class Mention:
    name: str
    kind: str  # variable, file or cell; or "near miss", whose value is what may have been meant
    value: Any


def mentions(prompt: str, workspace: Workspace | None, folder: Path) -> list[Mention]:
    found: dict[str, Mention] = {}
    for quoted, cell, word in dict.fromkeys(_MENTION.findall(prompt)):
        if (quoted or cell or word) and (mention := _resolve(quoted, cell, word, workspace, folder)):
            found[mention.name] = mention
        if len(found) > MOST_MENTIONS:
            break
    return list(found.values())


def may_name_a_variable(prompt: str, workspace: Workspace | None) -> bool:
    """It touches none, as `mentions` may."""
    readings = (name for quoted, _, word in _MENTION.findall(prompt) for name in (quoted, *_readings(word)))
    return workspace is not None and any(name.partition(".")[0] in workspace.namespace for name in readings)


def _resolve(quoted: str, cell: str, word: str, workspace: Workspace | None, folder: Path) -> Mention | None:
    if cell:
        text = workspace and workspace.executed_cell(int(cell))
        return Mention(f"In[{cell}]", "cell" if text else "near miss", text or "")
    readings = [quoted] if quoted else list(_readings(word))
    for name in readings:
        paths = [base / os.path.expanduser(name) for base in (folder, Path.cwd())]  # which %cd has changed
        path = next(filter(os.path.exists, paths), paths[0])
        is_file = bool(name.strip("./\\~")) and os.path.exists(path)
        if workspace and (name.isidentifier() or not is_file):
            first, *attributes = name.split(".")
            if first in workspace.namespace:
                try:
                    return Mention(name, "variable", reduce(getattr, attributes, workspace.namespace[first]))
                except Exception:
                    return Mention(name, "near miss", first)
        if is_file:
            return Mention(name, "file", path)
    nearest = _nearest(readings[0], workspace, folder) if readings else None
    return Mention(readings[0], "near miss", nearest) if nearest else None


def _readings(word: str) -> Iterator[str]:
    """The word, then without the prose that may cling to it: `@df.`, `@a/b-c`, `@df的`."""
    endings = (
        word.rstrip(".-/\\"),
        re.split(r"[^\x00-\x7f]", word)[0].rstrip("."),
        re.split("[-/]", word)[0],
    )
    return (reading for reading in dict.fromkeys(endings) if reading)


def _nearest(name: str, workspace: Workspace | None, folder: Path) -> str | None:
    parent, leaf = os.path.split(name)
    try:
        known = os.listdir(folder / parent)
    except (OSError, ValueError):
        known = []
    if workspace and not parent:
        known += workspace.variables()
    by_lower_case = {each.lower(): each for each in known}
    close = get_close_matches(leaf.lower(), by_lower_case, n=1, cutoff=0.75)
    return os.path.join(parent, by_lower_case[close[0]]) if close else None


def completions(typed: str, workspace: Workspace, folder: Path) -> Iterator[str]:
    """What `@` and the text typed after it may go on to."""
    yield from workspace.variables()
    owner, dot, _ = typed.rpartition(".")
    if dot and owner in workspace.namespace:
        yield from (f"{owner}.{name}" for name in dir(workspace.namespace[owner]) if name[:1] != "_")
    parent = typed[: typed.rfind("/") + 1]
    if (folder / parent).is_dir():
        for path in (folder / parent).iterdir():
            if not path.name.startswith("."):
                yield f"{parent}{path.name}{'/' * path.is_dir()}"
