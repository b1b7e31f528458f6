"""Parsers for the kinds of value that settings have. Each raises a ValueError that completes "NAME …"."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..errors import suggest
from .rules import KINDS, Rule

Parser = Callable[[Any], Any]

YES, NO = ("true", "yes", "on"), ("false", "no", "off")
EMPTY = (None, "", "null", "Null", "NULL", "~")
_LONGEST_TIME = 10**8  # seconds, or three years; timers overflow on far more
_GROUPS = {"memory", "budget", "caps", "work"}


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must be one piece of text.")
    return value.strip()


def command_line(value: Any) -> str:
    return shlex.join(map(str, value)) if isinstance(value, list | tuple) else text(value)


def one_of(valid: Iterable[str]) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if (word := str(value).strip().lower()) not in valid:
            raise ValueError(f"cannot be {value}. Choose from: {', '.join(valid)}.")
        return word

    return parse


def seconds(value: Any) -> float:
    if not str(value).strip().replace(".", "", 1).isdecimal() or not 0 < float(value) <= _LONGEST_TIME:
        raise ValueError(f"must be a number of seconds above 0 and up to {_LONGEST_TIME:,}, not {value}.")
    return float(value)


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("must be lines of `name: value`.")
    return value


def fields(parsers: Mapping[str, Parser], value: Any) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for key, item in mapping(value).items():
        name, _, inner = key.strip().lower().replace("-", "_").partition(".")
        item = {inner: item} if inner else item  # memory.embeddings
        if name not in parsers:
            raise ValueError(f"has no setting {key}. {suggest(name, parsers)}")
        if item not in EMPTY:
            given[name] = _joined(name, given[name], item) if name in given else item
    parsed = {}
    for name, item in given.items():
        try:
            parsed[name] = parsers[name](item)
        except ValueError as error:
            raise ValueError(f"> {name} {error}") from None
    return parsed


def _joined(name: str, first: Any, second: Any) -> dict[str, Any]:
    """A group may be written in several places, with dots."""
    if not isinstance(first, dict) or not isinstance(second, dict):
        raise ValueError(f"sets {name} twice. Keep one, or merge them.")
    return first | {key: _joined(key, first[key], item) if key in first else item for key, item in second.items()}


def combined(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Groups of settings add up, field by field."""
    shared = old.keys() & new.keys() & _GROUPS  # under caps, memory is a number
    groups = {name: combined(old[name], new[name]) for name in shared if isinstance(new[name], dict)}
    return {**old, **new, **groups}


def rules(value: Any) -> tuple[Rule, ...]:
    parsers = {"tool": text, "kind": one_of(KINDS), "pattern": text}
    given = value if isinstance(value, list) else [value]
    parsed = [fields(parsers, rule) for rule in given]
    # A field that reads as empty, as an unquoted !ls or #ls does, must not widen its rule.
    if any(not rule or len(rule) < len(written) for rule, written in zip(parsed, given, strict=True)):
        raise ValueError("has an empty rule or field. Give it a tool, a kind or a pattern, with the pattern in quotes.")
    return tuple(Rule(**rule) for rule in parsed)


def variables(value: Any) -> dict[str, str]:
    return {name: text(item) for name, item in mapping(value).items()}


def yes_or_no(value: Any) -> bool:
    return one_of((*YES, *NO))(value) in YES


def at_least(lowest: int, unit: str) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        digits = re.sub(r"[,_](?=\d{3}\b)", "", str(value).strip())
        if not digits.isdecimal() or len(digits) > 12 or int(digits) < lowest:
            raise ValueError(f"must be a whole number of {unit}, {lowest} or more, not {value}.")
        return int(digits)

    return parse


def texts(value: Any) -> list[str]:
    """A list, or one line with commas."""
    items = value if isinstance(value, list) else text(value).split(",")
    return [item for item in map(text, items) if item]


def address(value: Any) -> str:
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", text(value), re.I):
        raise ValueError("must be an address such as http://localhost:8888, with no password in it.")
    return text(value)


def port(value: Any) -> int:
    if not (digits := str(value).strip()).isdecimal() or len(digits) > 5 or int(digits) > 65535:
        raise ValueError(f"must be a port from 1 to 65535, or 0 for any free one, not {value}.")
    return int(digits)


def amount(value: Any) -> float:
    if not re.fullmatch(r"\d{0,9}\.?\d+", str(value).strip()):
        raise ValueError(f"must be an amount such as 0.5, or 0 for no limit, not {value}.")
    return float(value)
