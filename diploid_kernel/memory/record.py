"""What memory holds, and what its searches return."""

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"  # no letters that look like digits
ID = re.compile(rf"\d[{_ALPHABET}]{{9}}")  # the digit tells an id from a word
_ID_LIKE = re.compile(r"(?:`?\d[a-z\d]{7,11}`?(?:[\s,]+|$))+", re.I | re.A)

T = TypeVar("T")


def new_id() -> str:
    first, *rest = secrets.token_bytes(10)
    return str(first % 10) + "".join(_ALPHABET[byte % 32] for byte in rest)


def is_meant_as_id(text: str) -> bool:
    """An id that was mistyped, or a list of ids, is not a fact."""
    return bool(_ID_LIKE.fullmatch(text.strip()))


@dataclass(frozen=True, kw_only=True)
class Record:
    id: str
    text: str
    when: datetime  # always with a time zone
    tags: tuple[str, ...] = ()
    thread: str | None = None
    source: str = ""
    project: str = ""
    promoted: bool = False
    revision: int = 1
    corrects: str | None = None


@dataclass(frozen=True, kw_only=True)
class Hit(Record):
    score: float
    corrected_by: str | None = None


def change(old: Record | None, new: Record) -> str:
    if new.promoted != bool(old and old.promoted):
        return "promoted" if new.promoted else "demoted"
    return "edited" if old else "retained"


@dataclass(frozen=True)
class PastTurn:
    chat: str
    session: int
    turn: int
    when: datetime
    prompt: str
    excerpt: str


class Found(list[T], Generic[T]):
    """Results, best first. `notice` is what the user should know about the search, if anything."""

    def __init__(self, results: Iterable[T] = (), *notices: str) -> None:
        super().__init__(results)
        self.notice = " ".join(filter(None, notices))


class Hits(Found[Hit]):
    pass
