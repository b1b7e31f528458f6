"""What an engine is, and how a name or a command line becomes one."""

import hashlib
import os
import shlex
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from string import Template
from typing import Any

from ..errors import EngineNotFound, UsageError, suggest
from .sandbox import Sandbox

_LAUNCHERS = ("python", "node", "npx", "bunx", "uvx", "env")
# With a bridge's key it could pose as a sender, and approve its own calls.
_WITHHELD = (
    "DIPLOID_MODEL",
    "DIPLOID_API_KEY",
    "DIPLOID_TWINS_KEY",
    "TELEGRAM_BOT_TOKEN",
    "MOO_PASSWORD",
    "MOO_KEY_PASSPHRASE",
)


@dataclass(frozen=True)
class Engine:
    """The fields are described in presets.toml."""

    name: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    user_env: Mapping[str, str] = field(default_factory=dict)
    install: str = ""
    adapts: str = ""
    login: str = ""
    agent_name: str = ""
    asking_mode: str = ""
    forgets_cancelled: bool = False
    mode_echo: str = ""
    tool_in_call_id: bool = False
    history_limit: int = 60_000
    takes_tools: bool = True
    small: bool = False
    tools_advice: str = ""
    hint: str = ""
    builtin: bool = False
    state: Sequence[str] = ()
    sandbox: Sandbox | None = None

    @cached_property
    def key(self) -> str:
        """Tells apart command lines that share a name."""
        return f"{self.name}:{hashlib.sha256(repr(list(self.command)).encode()).hexdigest()[:8]}"

    @property
    def program(self) -> str | None:
        return sys.executable if self.command[0] == "{python}" else _find(self.command[0])

    @property
    def lacks_adapter(self) -> bool:
        return bool(self.adapts and _find(self.adapts) and not self.program)

    @property
    def install_advice(self) -> str:
        if self.lacks_adapter:
            return f"{self.adapts} is installed without its ACP adapter. To add it: {self.install}"
        if self.install:
            return f"{self.command[0]} is not on PATH. To get it: {self.install}"
        return f"{self.command[0]} is neither a known engine nor a program. {suggest(self.name, presets())}"

    def argv(self, model: str | None) -> list[str]:
        if not (program := self.program):
            raise EngineNotFound(self.install_advice)
        arguments = [part for part in self.command[1:] if model or "{model}" not in part]
        argv = [program, *(part.replace("{model}", model or "") for part in arguments)]
        return self.sandbox.around(argv, self.state) if self.sandbox else argv

    def environment(self, model: str | None) -> dict[str, str]:
        def with_model(variables: Mapping[str, str]) -> dict[str, str]:
            usable = {name: value for name, value in variables.items() if model or "{model}" not in value}
            return {name: value.replace("{model}", model or "") for name, value in usable.items()}

        inherited = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
        chosen = {name: Template(value).safe_substitute(os.environ) for name, value in self.user_env.items()}
        merged = with_model({**self.env, "DIPLOID_MODEL": "{model}"}) | inherited | with_model(chosen)
        # A proxy must not be asked for our tool server: it would fail, and learn the token.
        if any(name.lower() in ("http_proxy", "all_proxy") for name in merged):
            direct = merged.get("no_proxy") or merged.get("NO_PROXY") or ""
            merged["no_proxy"] = merged["NO_PROXY"] = direct if direct == "*" else f"{direct},127.0.0.1".lstrip(",")
        return merged


@cache
def presets() -> dict[str, Engine]:
    tables = tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))
    return {name: Engine(name, **table) for name, table in tables.items()}


def default_engine() -> str:
    return next((e.name for e in presets().values() if not e.builtin and e.program), "starter")


def resolve(name_or_command: str, custom: Mapping[str, Mapping[str, Any]]) -> Engine:
    """`custom` holds the user's own engines: each has a `command` or a `preset`, and may add `env`."""
    name = name_or_command.lower()
    if name in custom:
        base = resolve(custom[name].get("command") or custom[name].get("preset") or name, {})
        return replace(base, name=name, user_env=custom[name].get("env", {}))
    return presets().get(name) or _from_command_line(name_or_command)


@lru_cache(maxsize=16)
def _from_command_line(line: str) -> Engine:
    words = [line] if os.path.isfile(line) else split_command(line)
    words = [os.path.expanduser(word) for word in words]
    for preset in presets().values():
        if Path(words[0]).stem == preset.command[0]:
            return replace(preset, command=words)
    names = (Path(word).stem for word in words if not word.startswith("-") and "=" not in word)
    return Engine(next((name for name in names if not name.startswith(_LAUNCHERS)), words[0]), words)


def split_command(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""  # a backslash separates folders there
    try:
        first, *rest = lexer
    except ValueError:
        raise UsageError(f"Cannot read this command line; check its quotes: {line}") from None
    return [first, *rest]


def _find(program: str) -> str | None:
    """`which` also finds the `.cmd` shims that npm makes on Windows, which `Popen` alone does not."""
    found = shutil.which(program) or shutil.which(program, path=sysconfig.get_path("scripts"))
    return found and os.path.abspath(found)
