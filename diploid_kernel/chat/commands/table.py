"""The one command table. Every front end, the help and the completion read it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ...journal.turn import Turn
from ..report import Report
from ..request import Audience

if TYPE_CHECKING:
    from ..chat import Chat


@dataclass
class Call:
    chat: "Chat"
    argument: str
    audience: Audience
    is_rerun: bool = False  # Run All has come to it again, so it must start no engine and ask nobody


# What Run All does with a command that it has seen before:
# again    runs it                        choice    runs it with `is_rerun` set
# shown    shows its old answer           session   returns to the session that it chose
Rerun = Literal["again", "choice", "shown", "session"]

Handler = Callable[[Call], Awaitable[Report | Turn]]
Completer = Callable[["Chat"], Iterable[str]]


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str
    summary: str
    run: Handler
    waits: bool
    complete: Completer
    rerun: Rerun


COMMANDS: dict[str, Command] = {}


def command(
    name: str,
    arguments: str = "",
    *,
    waits: bool = False,
    complete: Completer = lambda chat: (),
    rerun: Rerun = "again",
) -> Callable[[Handler], Handler]:
    """Add a command, whose docstring is its help. One that `waits` does not run in the middle of a turn."""

    def add(run: Handler) -> Handler:
        COMMANDS[name] = Command(name, arguments, run.__doc__ or "", run, waits, complete, rerun)
        return run

    return add
