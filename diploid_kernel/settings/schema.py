"""The settings that exist, and the values that each accepts."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import SettingsError, suggest
from .rules import KINDS, Rule

APPROVALS = ("none", "ask", "recorded", "all")  # strictest first
_GROUPS = {"memory", "budget", "caps", "work"}
WORK_LIMITS: dict[str, Any] = {
    "subagents": 4,
    "pending": 100,
    "timeout": 600,
    "tokens": 1_000_000,
    "cost": 0,
    "steps": 200,
    "wake_interval": 60,
    "turns_an_hour": 60,
    "unattended": 10,
    "agent_wakes": False,
}
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")


@dataclass(frozen=True)
class Settings:
    engine: str | None = None
    model: str | None = None
    mode: str | None = None
    identity: str = "default"
    approve: str = "ask"
    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    engines: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    mcp: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    memory: Mapping[str, Any] = field(default_factory=dict)
    budget: Mapping[str, Any] = field(default_factory=dict)
    learning: bool = False
    plugins: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # source → options
    work: Mapping[str, Any] = field(default_factory=dict)
    replay: str = "auto"
    record: str | None = None
    code_timeout: float = 600
    start_timeout: float = 60
    turn_timeout: float = 3600
    stall_timeout: float = 600

    origins: Mapping[str, str] = field(default_factory=dict)
    project_file: Path | None = None
    withheld: tuple[str, ...] = ()  # what the project's file asks for, and gets only once trusted


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must be one piece of text.")
    return value.strip()


def _command(value: Any) -> str:
    return shlex.join(map(str, value)) if isinstance(value, list | tuple) else _text(value)


def _one_of(valid: Iterable[str]) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if (word := str(value).strip().lower()) not in valid:
            raise ValueError(f"cannot be {value}. Choose from: {', '.join(valid)}.")
        return word

    return parse


def _seconds(value: Any) -> float:
    if not str(value).strip().replace(".", "", 1).isdecimal() or float(value) <= 0:
        raise ValueError(f"must be a number of seconds above 0, not {value}.")
    return float(value)


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("must be lines of `name: value`.")
    return value


def _fields(parsers: Mapping[str, Callable[[Any], Any]], value: Any) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for key, item in _mapping(value).items():
        name, _, inner = key.strip().lower().replace("-", "_").partition(".")
        item = {inner: item} if inner else item  # memory.embeddings
        if name not in parsers:
            raise ValueError(f"has no setting {key}. {suggest(name, parsers)}")
        if item not in (None, "", "null", "~"):
            try:
                parsed = combined(parsed, {name: parsers[name](item)})
            except ValueError as error:
                raise ValueError(f"> {name} {error}") from None
    return parsed


def combined(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Groups of settings add up, field by field."""
    groups = {name: combined(old[name], new[name]) for name in old.keys() & new.keys() & _GROUPS}
    return {**old, **new, **groups}


def _rules(value: Any) -> tuple[Rule, ...]:
    parsers = {"tool": _text, "kind": _one_of(KINDS), "pattern": _text}
    given = value if isinstance(value, list) else [value]
    rules = [_fields(parsers, rule) for rule in given]
    # A field that reads as empty, as an unquoted !ls or #ls does, must not widen its rule.
    if any(not rule or len(rule) < len(written) for rule, written in zip(rules, given, strict=True)):
        raise ValueError("has an empty rule or field. Give it a tool, a kind or a pattern, with the pattern in quotes.")
    return tuple(Rule(**rule) for rule in rules)


def _variables(value: Any) -> dict[str, str]:
    return {name: _text(item) for name, item in _mapping(value).items()}


def _engines(value: Any) -> dict[str, Any]:
    parsers = {"command": _command, "preset": _text, "env": _variables}
    return {name.lower(): _fields(parsers, engine) for name, engine in _mapping(value).items()}


def _servers(value: Any) -> dict[str, Any]:
    parsers = {
        "command": _command,
        "env": _variables,
        "url": _text,
        "headers": _variables,
        "enabled": _yes_or_no,
    }
    servers = {name: _fields(parsers, server) for name, server in _mapping(value).items()}
    for name, server in servers.items():
        if ("command" in server) == ("url" in server):
            raise ValueError(f"> {name} needs either a command or a url.")
        if name.lower().startswith("diploid"):
            raise ValueError(f"> {name} could be taken for our own server. Choose another name.")
    return servers


def _yes_or_no(value: Any) -> bool:
    return _one_of((*_YES, *_NO))(value) in _YES


def _at_least(lowest: int, unit: str) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        digits = re.sub(r"[,_](?=\d{3}\b)", "", str(value).strip())
        if not digits.isdecimal() or len(digits) > 12 or int(digits) < lowest:
            raise ValueError(f"must be a whole number of {unit}, {lowest} or more, not {value}.")
        return int(digits)

    return parse


def _memory(value: Any) -> dict[str, Any]:
    def embeddings(value: Any) -> bool | str:
        return _text(value) if "/" in str(value) else _yes_or_no(value)

    def address(value: Any) -> str:
        if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", _text(value), re.I):
            raise ValueError("must be an address such as http://localhost:8888, with no password in it.")
        return _text(value)

    if any(name.lower() in ("key", "api_key") for name in _mapping(value)):
        raise ValueError("takes no key, since a file gets shared. Set HINDSIGHT_API_KEY in the environment.")
    parsers = {"backend": _one_of(("local", "hindsight")), "embeddings": embeddings, "url": address, "bank": _text}
    return _fields(parsers, value)


def _budget(value: Any) -> dict[str, Any]:
    def names(value: Any) -> list[str]:
        words = value if isinstance(value, list) else _text(value).replace(",", " ").split()
        return [_text(word).lower().replace("-", "_") for word in words]

    def caps(value: Any) -> dict[str, Any]:
        return _fields(dict.fromkeys(names(list(_mapping(value))), _at_least(100, "characters")), value)

    def compact(value: Any) -> str:
        word = _one_of(("auto", *_YES, *_NO))(value)
        return "on" if word in _YES else "off" if word in _NO else word

    parsers = {"window": _at_least(1000, "tokens"), "compact": compact, "allow": names, "deny": names, "caps": caps}
    return _fields(parsers, value)


def _plugins(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        names = value if isinstance(value, list) else _text(value).split(",")
        return {
            source: options
            for each in names
            for source, options in _plugins(each if isinstance(each, dict) else {_text(each): ""}).items()
        }
    return {source: _mapping(options or {}) for source, options in value.items()}


def _work(value: Any) -> dict[str, Any]:
    def cost(value: Any) -> float:
        if not re.fullmatch(r"\d{0,9}\.?\d+", str(value).strip()):
            raise ValueError(f"must be an amount such as 0.5, or 0 for no limit, not {value}.")
        return float(value)

    counts = {name: _at_least(1, unit) for name, unit in (("subagents", "subagents"), ("pending", "pieces of work"))}
    counts |= {name: _at_least(1, "turns") for name in ("turns_an_hour", "unattended")}
    counts |= {"tokens": _at_least(0, "tokens"), "steps": _at_least(0, "tool calls")}
    return _fields(
        {**counts, "timeout": _seconds, "wake_interval": _seconds, "cost": cost, "agent_wakes": _yes_or_no}, value
    )


PARSERS: dict[str, Callable[[Any], Any]] = {
    "engine": _command,
    "model": _text,
    "mode": _text,
    "identity": _text,
    "approve": _one_of(APPROVALS),
    "allow": _rules,
    "deny": _rules,
    "engines": _engines,
    "mcp": _servers,
    "memory": _memory,
    "budget": _budget,
    "learning": _yes_or_no,
    "plugins": _plugins,
    "work": _work,
    "replay": _one_of(("auto", "only", "off")),
    "record": _text,
    "code_timeout": _seconds,
    "start_timeout": _seconds,
    "turn_timeout": _seconds,
    "stall_timeout": _seconds,
}


def parse(values: Any, origin: str) -> dict[str, Any]:
    try:
        return _fields(PARSERS, values)
    except ValueError as error:
        raise SettingsError(f"{origin} {error}") from None
