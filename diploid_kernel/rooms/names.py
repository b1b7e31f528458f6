"""The names of rooms, seats and roles. Case does not count."""

import re
from collections.abc import Iterable

from ..errors import UsageError
from ..journal.act import MEDIATOR

Names = str | Iterable[str]

USER = "user"


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]{0,39}", name) or name.lower() == MEDIATOR:
        raise UsageError(f"{name!r} cannot be a name here. Use up to 40 letters, digits, - and _, other than mediator.")
    return name.lower()


def names(given: Names) -> tuple[str, ...]:
    return tuple(str(name).lower() for name in ([given] if isinstance(given, str) else given))
