"""The settings that exist, and the values that each accepts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import SettingsError
from .rules import Rule
from .values import (
    EMPTY,
    NO,
    YES,
    Parser,
    address,
    amount,
    at_least,
    command_line,
    fields,
    mapping,
    one_of,
    rules,
    seconds,
    text,
    texts,
    variables,
    yes_or_no,
)

BRIDGES = ("http", "telegram", "twins", "mesh", "moo")
APPROVALS = ("none", "ask", "recorded", "all")  # strictest first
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
    bridges: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # each checks its own options as it starts
    sandbox: bool = False
    writable: tuple[str, ...] = ()
    replay: str = "auto"
    record: str | None = None
    code_timeout: float = 600
    start_timeout: float = 60
    turn_timeout: float = 3600
    stall_timeout: float = 600

    origins: Mapping[str, str] = field(default_factory=dict)
    project_file: Path | None = None
    withheld: tuple[str, ...] = ()  # what the project's file asks for, and gets only once trusted


def _engines(value: Any) -> dict[str, Any]:
    parsers = {"command": command_line, "preset": text, "env": variables}
    return {name.lower(): fields(parsers, engine) for name, engine in mapping(value).items()}


def _servers(value: Any) -> dict[str, Any]:
    parsers = {
        "command": command_line,
        "env": variables,
        "url": text,
        "headers": variables,
        "enabled": yes_or_no,
    }
    servers = {name: fields(parsers, server) for name, server in mapping(value).items()}
    for name, server in servers.items():
        if ("command" in server) == ("url" in server):
            raise ValueError(f"> {name} needs either a command or a url.")
        if name.lower().startswith("diploid"):
            raise ValueError(f"> {name} could be taken for our own server. Choose another name.")
    return servers


def _memory(value: Any) -> dict[str, Any]:
    def embeddings(value: Any) -> bool | str:
        return text(value) if "/" in str(value) else yes_or_no(value)

    if any(name.lower() in ("key", "api_key") for name in mapping(value)):
        raise ValueError("takes no key, since a file gets shared. Set HINDSIGHT_API_KEY in the environment.")
    parsers = {"backend": one_of(("local", "hindsight")), "embeddings": embeddings, "url": address, "bank": text}
    return fields(parsers, value)


def _budget(value: Any) -> dict[str, Any]:
    def names(value: Any) -> list[str]:
        words = value if isinstance(value, list) else text(value).replace(",", " ").split()
        return [text(word).lower().replace("-", "_") for word in words]

    def caps(value: Any) -> dict[str, Any]:
        return fields(dict.fromkeys(names(list(mapping(value))), at_least(100, "characters")), value)

    def compact(value: Any) -> str:
        word = one_of(("auto", *YES, *NO))(value)
        return "on" if word in YES else "off" if word in NO else word

    parsers = {"window": at_least(1000, "tokens"), "compact": compact, "allow": names, "deny": names, "caps": caps}
    return fields(parsers, value)


def _plugins(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        names = value if isinstance(value, list) else text(value).split(",")
        return {
            source: options
            for each in names
            for source, options in _plugins(each if isinstance(each, dict) else {text(each): ""}).items()
        }
    return {source: {} if options in EMPTY else mapping(options) for source, options in value.items()}


def _work(value: Any) -> dict[str, Any]:
    counts = {name: at_least(1, unit) for name, unit in (("subagents", "subagents"), ("pending", "pieces of work"))}
    counts |= {name: at_least(1, "turns") for name in ("turns_an_hour", "unattended")}
    counts |= {"tokens": at_least(0, "tokens"), "steps": at_least(0, "tool calls")}
    return fields(
        {**counts, "timeout": seconds, "wake_interval": seconds, "cost": amount, "agent_wakes": yes_or_no}, value
    )


def _bridges(value: Any) -> dict[str, Any]:
    """A bridge's name alone is enough to have it started."""
    given = value if isinstance(value, dict) else dict.fromkeys(texts(value))
    options: dict[str, Any] = {
        name: {} if each in EMPTY or str(each).lower() in YES else each for name, each in given.items()
    }
    return fields(dict.fromkeys(BRIDGES, mapping), options)


PARSERS: dict[str, Parser] = {
    "engine": command_line,
    "model": text,
    "mode": text,
    "identity": text,
    "approve": one_of(APPROVALS),
    "allow": rules,
    "deny": rules,
    "engines": _engines,
    "mcp": _servers,
    "memory": _memory,
    "budget": _budget,
    "learning": yes_or_no,
    "plugins": _plugins,
    "work": _work,
    "bridges": _bridges,
    "sandbox": yes_or_no,
    "writable": lambda value: tuple(texts(value)),
    "replay": one_of(("auto", "only", "off")),
    "record": text,
    "code_timeout": seconds,
    "start_timeout": seconds,
    "turn_timeout": seconds,
    "stall_timeout": seconds,
}


def parse(values: Any, origin: str) -> dict[str, Any]:
    try:
        return fields(PARSERS, values)
    except ValueError as error:
        raise SettingsError(f"{origin} {error}") from None
