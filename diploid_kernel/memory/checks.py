"""Arguments as callers give them, made plain or refused."""

from collections.abc import Iterable
from datetime import datetime

from ..errors import UsageError

LONGEST_TEXT = 100_000
LONGEST_LABEL = 200
MOST_TAGS = 50


def string(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{what} must be a string, not {type(value).__name__}.")
    # SQLite and HTTP take neither a lone surrogate nor a NUL.
    return value.encode(errors="replace").decode().replace("\0", " ")


def text(value: object) -> str:
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        raise UsageError(f"A memory holds at most {LONGEST_TEXT:,} characters, not {len(value):,}. Split it up.")
    if not (checked := string(value, "A memory's text")).strip():
        raise UsageError("There is nothing to remember: the text is empty.")
    return checked


def query(value: object) -> str:
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        raise UsageError(f"A query has at most {LONGEST_TEXT:,} characters, not {len(value):,}. Use a few words.")
    return string(value, "A query").strip()


def label(value: object, what: str) -> str:
    checked = string(str(value) if type(value) is int else value, what).strip()
    if not 0 < len(checked) <= LONGEST_LABEL:
        raise UsageError(f"{what} must have 1 to {LONGEST_LABEL} characters, not {len(checked):,}.")
    return checked


def tags(value: object) -> tuple[str, ...]:
    given = () if value is None else (value,) if isinstance(value, str) else value
    if not isinstance(given, Iterable):
        raise UsageError(f"tags must be a list of strings, not {type(value).__name__}.")
    checked: dict[str, None] = {}
    for position, tag in enumerate(given):
        if position == MOST_TAGS:
            raise UsageError(f"A memory has at most {MOST_TAGS} tags.")
        checked[label(tag, "A tag")] = None
    return tuple(checked)


def when(value: object) -> datetime:
    """A time with no zone is local time."""
    if value is None:
        return datetime.now().astimezone().replace(microsecond=0)
    if not isinstance(value, datetime):
        raise UsageError(f"when must be a datetime, not {type(value).__name__}.")
    try:
        plain = datetime.fromisoformat(value.isoformat())  # pandas has subclasses, NaT among them
        return plain if plain.tzinfo else plain.astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"when cannot be {value}. Give a real date, or none.") from None


def whole_number(value: object, what: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < 0:
        raise UsageError(f"{what} must be a whole number, 0 or more, not {value!r}.")
    return min(int(value.__index__()), 2**31)
