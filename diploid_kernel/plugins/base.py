"""A plugin is a class with any of the methods in `hooks.Hooks`. This base class is optional."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

if TYPE_CHECKING:
    from ..chat.chat import Chat
    from ..identity.persona import Persona
    from ..journal.spending import Spending
    from ..memory.memory import Memory

F = TypeVar("F", bound=Callable[..., Any])

TOOL, COMMAND = "_diploid_tool", "_diploid_command"


@dataclass(frozen=True)
class Answer:
    """The reply, in place of the model's."""

    text: str


@dataclass(frozen=True)
class Run:
    """A slash command, whose answer is the reply."""

    line: str


@dataclass(frozen=True)
class Rewrite:
    """What the model gets in place of the message. The user is shown it."""

    text: str

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"Rewrite takes text, not {type(self.text).__name__}")


@dataclass(frozen=True)
class Refuse:
    reason: str


@dataclass(frozen=True)
class Call:
    """A tool call that is about to run. `detail` is what a person would be asked to approve."""

    tool: str
    kind: str
    detail: str
    replayed: bool = False  # it is a recording's, and no agent is at work


class Plugin:
    state: dict[str, Any]  # JSON, kept with the chat; what the class gives is where each chat starts
    _chat: "Chat"
    _enabled_as: str

    def notice(self, text: str) -> None:
        """Show a remark with the running turn, or else with the next."""
        self._chat.plugins.notice(text)

    def wake(self, message: str, after: float = 0) -> str:
        """Have the agent get a message after so many seconds, within the limits on wakes. Returns its id."""
        return self._chat.work.wake_for_plugin(message, after)

    @property
    def memory(self) -> "Memory":
        return self._chat.memory

    @property
    def persona(self) -> "Persona":
        return self._chat.mind.identity.persona()

    @property
    def spent(self) -> "Spending":
        """The tokens and cost of the whole chat, with its running turn, its subagents and its rooms."""
        from ..rooms.chat import rooms_of

        chats = [self._chat, *rooms_of(self._chat)]
        spent = (each.journal.state.spent(each.running.turn if each.running else None) for each in chats)
        return sum(spent, self._chat.work.being_spent)


@overload
def tool(method: F, /) -> F: ...
@overload
def tool(*, ask: bool = False, anywhere: bool = False) -> Callable[[F], F]: ...
def tool(method: Any = None, /, *, ask: bool = False, anywhere: bool = False) -> Any:
    """Let the agent call a method; with `ask`, once you approve. One that may run `anywhere` waits for no cell."""
    if method is None:
        return partial(tool, ask=ask, anywhere=anywhere)
    setattr(method, TOOL, {"asks": ask, "anywhere": anywhere})
    return method


def command(method: F) -> F:
    """Make a method the slash command of its name. It gets the rest of the line, and returns Markdown."""
    setattr(method, COMMAND, True)
    return method
