"""The one command table. Every front end, the help and the completion read it."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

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
# once     runs it only in a chat that it has not changed yet
Rerun = Literal["again", "choice", "shown", "session", "once"]

Handler = Callable[[Call], Awaitable[Report | Turn]]
Completer = Callable[["Chat"], Iterable[str]]


def _nothing(chat: "Chat") -> Iterable[str]:
    return ()


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str
    summary: str
    run: Handler
    waits: bool = False  # it does not run in the middle of a turn
    complete: Completer = _nothing
    rerun: Rerun = "again"
    only_looks: Callable[[str], bool] | None = None  # with such an argument, Run All simply runs it again
    rerun_for: Callable[[str], Rerun] | None = None  # where it depends on the argument
    multiline: bool = False  # else several lines that start with it are a prompt


COMMANDS: dict[str, Command] = {}


def command(name: str, arguments: str = "", **how: Any) -> Callable[[Handler], Handler]:
    """Add a command, whose docstring is its help. `how` are the other fields of `Command`."""

    def add(run: Handler) -> Handler:
        COMMANDS[name] = Command(name, arguments, run.__doc__ or "", run, **how)
        return run

    return add
