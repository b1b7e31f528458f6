"""Parsers for the kinds of value that settings have. Each raises a ValueError that completes "NAME …"."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..errors import suggest
from .rules import KINDS, Rule

Parser = Callable[[Any], Any]

YES, NO = ("true", "yes", "on"), ("false", "no", "off")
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
    if not str(value).strip().replace(".", "", 1).isdecimal() or float(value) <= 0:
        raise ValueError(f"must be a number of seconds above 0, not {value}.")
    return float(value)


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("must be lines of `name: value`.")
    return value


def fields(parsers: Mapping[str, Parser], value: Any) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for key, item in mapping(value).items():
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
