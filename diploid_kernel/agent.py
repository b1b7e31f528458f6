"""The Python API."""

import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

from . import serving
from .chat.chat import Chat
from .chat.commands.table import Call, Handler
from .chat.report import Report
from .chat.request import Audience, Question, Request
from .chat.typed import OutputType
from .errors import UsageError
from .exchange import Exchange
from .journal.journal import Journal, journal_path, new_chat_name
from .journal.turn import Turn
from .loop import submit
from .ownership import close_with, wait_for_release
from .plugins.commands import enable_when_free
from .replay.place import ScriptPlaces
from .replay.replayer import Replayer
from .reply import CommandText, Reply, Stream
from .settings.schema import parse
from .surroundings import own_workspace, side_view
from .work import outside

if TYPE_CHECKING:
    from .memory.memory import Memory

F = TypeVar("F", bound=Callable[..., Any])


class Agent:
    """A conversation with an ACP agent.

    `engine` is a preset's name or a command line. `chat` names a conversation to go on with; without
    it a new one starts. `approve` is "ask", "all", "none", or a function that gets each request for
    permission and returns True to allow it. `record` names a file in which replies are kept, and from
    which they replay. What is not given comes from the environment and diploid.yaml.
    """

    def __init__(
        self,
        engine: str | None = None,
        model: str | None = None,
        identity: str | None = None,
        chat: str | None = None,
        approve: str | Callable[[Question], bool] | None = None,
        record: str | os.PathLike[str] | None = None,
        *,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        if inspect.iscoroutinefunction(approve):
            raise UsageError("approve must be a plain function, not an async one.")
        self._approve = approve if callable(approve) else None
        policy = "ask" if callable(approve) else approve
        arguments = parse(
            {
                "engine": engine,
                "model": model,
                "identity": identity,
                "approve": policy,
                "record": record and os.path.abspath(record),
            },
            "Agent",
        )
        self.chat = name = new_chat_name() if chat is None else str(chat)
        place = Path(folder or ".").expanduser().resolve()
        if not place.is_dir():
            raise UsageError(f"There is no folder {place}.")
        self._chat = Chat(lambda identity: Journal(journal_path(identity, name)), place, arguments, own_workspace())
        self._replayer = Replayer(self._chat, ScriptPlaces())
        close_with(self, self._chat, name)

    @property
    def memory(self) -> "Memory":
        """What the identity remembers of this project, and its promoted facts. No engine is started for it."""
        self._chat.refresh_settings()
        return self._chat.memory

    def ask(self, prompt: str, output: Any = None) -> Reply:
        """Send a prompt and wait for the whole reply. With a type as `output`, `.value` holds one."""
        try:
            return Reply.of(self._exchange(_prompt(prompt, output)).wait())
        finally:
            del self  # IPython keeps the last traceback, which must not keep a replaced Agent and its lock

    async def ask_async(self, prompt: str, output: Any = None) -> Reply:
        return Reply.of(await self._exchange(_prompt(prompt, output)).wait_async())

    def stream(self, prompt: str) -> Stream:
        """The reply's text as it arrives; afterwards `.reply` has the rest."""
        return Stream(self._exchange(Request(prompt)), self)

    def map(
        self,
        prompts: Iterable[str],
        output: Any = None,
        workers: int | None = None,
        client: Any = None,
        record: str | os.PathLike[str] | None = None,
        *,
        max_cost: float | None = None,
        max_tokens: int | None = None,
        fresh: bool = False,
    ) -> list[Reply]:
        """Ask each prompt in a clean session. The replies are in order, and one that failed has an `.error`.

        `workers` rows run at a time: here, or on the cluster of a Dask `client`. Rows that are in the `record`
        file are not asked again, unless `fresh`. No row starts once `max_cost` or `max_tokens` is reached.
        """
        from .mapping.api import map_prompts

        try:
            serving.refuse_on_the_loop()
            return map_prompts(
                self._released(),
                self._approve,
                prompts,
                hint=output,
                workers=workers,
                client=client,
                record=record,
                max_cost=max_cost,
                max_tokens=max_tokens,
                fresh=fresh,
            )
        finally:
            del self  # as in `ask`

    def command(self, line: str) -> str:
        """Run a slash command, such as "/status"."""
        try:
            return CommandText.of(self._exchange(Request(line, is_command=True)).wait())
        finally:
            del self  # as in `ask`

    @overload
    def tool(self, function: F, /, *, ask: bool = False) -> F: ...
    @overload
    def tool(self, /, *, ask: bool = False) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, *, ask: bool = False) -> Any:
        """A decorator that lets the agent call your function; with `ask`, only once you approve."""
        if function is None:
            return partial(self.tool, ask=ask)
        self._chat.toolbox.add(function, asks=ask)
        return function

    def plugin(self, plugin: Any = None, /, **options: Any) -> Any:
        """Enable a plugin: a class, or what `/plugin enable` takes. It also works as a decorator."""
        if plugin is None:
            return partial(self.plugin, **options)
        if isinstance(plugin, type):
            self._chat.plugins.registry.give(plugin.__name__, plugin)
        elif not isinstance(plugin, str):
            raise UsageError(f"A plugin is a class or a name, not a {type(plugin).__name__}.")
        source = getattr(plugin, "__name__", plugin)
        self._carry_out(lambda call: enable_when_free(call, source, options))
        return plugin

    def dispatch(self, work: Any, message: str = "It has ended. Tell me how it went.") -> str:
        """Send the message, with the result, when a future, thread, process or function ends. Returns an id."""
        wait, started = outside.waiter(work), []

        async def watch(call: Call) -> Report:
            started.append(live := outside.watch(work, wait, message, call.audience, call.chat.work))
            live.owner = self
            return Report()

        self._carry_out(watch)
        return started[0].work.id

    def wait(self) -> None:
        """Wait for the subagents and plans, and for the turns that tell the agent of them."""
        self.command("/subagents wait")

    def close(self) -> None:
        """End the engine and release the chat. Asking again reopens both."""
        serving.refuse_on_the_loop()
        submit(self._chat.close()).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _released(self) -> Chat:
        wait_for_release(self.chat)
        return self._chat

    def _carry_out(self, handler: Handler) -> None:
        Exchange(self._released(), Request(""), side_view(), self._approve, _Handling(self._chat, handler)).wait()

    def _exchange(self, request: Request) -> Exchange:
        if not isinstance(request.text, str):
            raise UsageError(f"A prompt is text, not {type(request.text).__name__}.")
        return Exchange(self._released(), request, side_view(), self._approve, self._replayer)


@dataclass
class _Handling:
    """A command whose arguments are objects, and so cannot be a line of text."""

    chat: Chat
    handler: Handler

    async def respond(self, request: Request, audience: Audience) -> Turn | Report:
        self.chat.refresh_settings()
        return await self.handler(Call(self.chat, "", audience))


def _prompt(text: str, output: Any) -> Request:
    return Request(text, output=None if output is None else OutputType(output))
