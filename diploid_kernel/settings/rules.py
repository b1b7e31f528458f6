"""Written policy: rules that allow or deny a tool call without asking."""

import glob
import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")

_SHELL_SYNTAX = ";&|<>$`(){}\n\r"


@dataclass(frozen=True)
class Action:
    """What a rule is matched against."""

    tool: str
    kind: str
    subjects: tuple[str, ...]  # its command, code, paths or address
    everything: str  # all that the person would be shown


@dataclass(frozen=True)
class Rule:
    tool: str = "*"
    kind: str | None = None
    pattern: str | None = None

    def denies(self, action: Action) -> bool:
        """Generous: the pattern may be anywhere in the call."""
        if not self._covers(action):
            return False
        anywhere = "*".join(map(glob.escape, f"*{self.pattern or ''}*".split("*")))
        return any(fnmatchcase(text, anywhere) for text in (*action.subjects, action.everything))

    def allows(self, action: Action) -> bool:
        """Strict: every subject must match whole, and `*` never stands for a second command."""
        if not self._covers(action) or self.pattern is None:
            return self._covers(action)
        first, *rest = map(re.escape, self.pattern.split("*"))
        star = f"[^{re.escape(_SHELL_SYNTAX)}]*"
        # Each inner piece takes its first place for good, or a long command would be tried in every way.
        pattern = "".join((first, *(f"(?>{star}?{piece})" for piece in rest[:-1]), *(star + end for end in rest[-1:])))
        climbs = any(os.pardir in re.split(r"[/\\\s]", subject) for subject in action.subjects)
        return bool(action.subjects) and not climbs and all(re.fullmatch(pattern, s) for s in action.subjects)

    def __str__(self) -> str:
        fields = {"tool": self.tool != "*" and self.tool, "kind": self.kind, "pattern": self.pattern}
        return "{" + ", ".join(f"{name}: {value}" for name, value in fields.items() if value) + "}"

    def _covers(self, action: Action) -> bool:
        names = (action.tool.lower(), action.tool.lower().rpartition("__")[2])
        return self.kind in (None, action.kind) and any(fnmatchcase(n, self.tool.lower()) for n in names)
