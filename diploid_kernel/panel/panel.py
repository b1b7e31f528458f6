"""Answers the calls of every page that shows the notebook's chat."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell

from ..chat.commands import is_one_command
from ..chat.commands.info import agent_commands
from ..chat.commands.table import COMMANDS
from ..chat.request import Decision
from ..errors import UsageError
from ..journal.journal import Journal
from ..journal.turn import Turn
from ..loop import background_loop
from ..notebook import questions
from ..notebook.completion import complete
from ..notebook.editing import editor_of
from ..notebook.host import kernel_of
from ..rpc import Json
from ..views.markdown import PICTURES
from ..wording import one_line
from ..workspace.describe import summary
from .desk import Desk
from .feed import Feed, Route, page
from .keeping import LATER, Keeper
from .state import problem, setup

if TYPE_CHECKING:
    from ..notebook.magic import AgentMagic
    from .widget import PanelWidget

_MOST_COMPLETIONS = 50


class Panel:
    def __init__(self, shell: InteractiveShell, magic: "AgentMagic") -> None:
        self._shell, self._magic, self._chat = shell, magic, magic.chat(None)
        self._keeper = Keeper(shell, magic.replayer)
        self._desk = Desk(self._chat, lambda: self._feed.poke())
        self._feed: Feed = Feed(self._chat, self._desk.activity, partial(setup, self._chat))
        self._watched: Journal | None = None
        self._widget: PanelWidget | None = None
        self._calls: set[asyncio.Task[None]] = set()
        self._chat.on_reopen.append(self._watch)
        self._chat.boards.watchers.append(self._feed.poke)
        questions.watchers.append(self.refresh)

    def refresh(self) -> None:
        """From any thread, after a change that the journal does not show."""
        background_loop().call_soon_threadsafe(self._feed.poke)

    def widget(self) -> "PanelWidget":
        """One serves every output that shows it, so that running the cell again leaves none behind."""
        from .widget import PanelWidget

        if not self._widget or not self._widget.comm:
            self._widget = PanelWidget(self.receive, kernel_of(self._shell))
        return self._widget

    def close(self) -> None:
        questions.watchers.remove(self.refresh)
        if self._widget:
            self._widget.close()

    def receive(self, message: Json, route: Route) -> None:
        """On the background loop."""
        self._calls.add(task := asyncio.ensure_future(self._answer(message, route)))
        task.add_done_callback(self._calls.discard)

    async def _answer(self, message: Json, route: Route) -> None:
        try:
            for cell in message.get("cells", ()):
                self._magic.finder.saw(cell)
            action = getattr(self, f"on_{message['action']}")
            arguments = message.get("arguments", {}) | ({"route": route} if action == self.on_open else {})
            answer = {"call": message["call"], "result": await action(**arguments)}
            self._feed.flush((route, answer)) if action == self.on_send else route(answer)
        except Exception as error:
            route({"call": message.get("call"), "error": problem(error, self._chat)})
            self._feed.poke()

    async def on_open(self, route: Route) -> Json:
        self._chat.refresh_settings(leniently=True)
        self._chat.plugins.refresh()
        self._watch()
        self._desk.start_engine()
        return self._feed.snapshot(route)

    async def on_earlier(self, before: int) -> Json:
        return page(self._turn(before).parent)

    async def on_send(self, id: str, text: str, quote: str, images: list[Json]) -> None:
        if is_one_command(text):
            self._desk.sheet = None
            report = await self._desk.command(text.strip())
            self._desk.sheet = report and {"id": id, "line": self._chat.masker().text(text.strip()), "report": report}
        elif any(image["mime"] not in PICTURES for image in images):
            raise UsageError("An image must be a PNG, JPEG, GIF or WebP.")
        else:
            with self._feed.held():  # one message has the receipt, the prompt and a reply that comes at once
                self._desk.send(id, text, quote, [{"mime": each["mime"], "data": each["data"]} for each in images])
                await self._desk.wait_briefly(id)

    async def on_command(self, line: str) -> Json | None:
        return await self._desk.command(line)

    async def on_resend(self, id: str) -> None:
        self._desk.resend(id)

    async def on_take_back(self, id: str) -> Json:
        return self._desk.take_back(id)

    async def on_stop(self) -> None:
        self._desk.stop()

    async def on_answer(self, id: str, decision: Decision) -> None:
        if question := questions.waiting.get(id):
            question.answer(decision if decision == "allow" or (decision == "always" and question.always) else "deny")

    async def on_dismiss(self) -> None:
        self._desk.sheet = None
        self._feed.poke()

    async def on_keep(self, turn: int, page: str) -> str:
        return await self._keeper.keep(self._turn(turn), page, self._chat.journal.state)

    async def on_insert(self, source: str) -> str:
        editor_of(self._shell).insert_later(source)
        return LATER

    async def on_complete(self, text: str) -> Json:
        """`text` is all that stands before the cursor."""
        lead = "%agent " if text.startswith("/") and "\n" not in text else ""
        word, found = complete(self._magic, lead + text.rpartition("\n")[2], in_prompt=True)
        found.sort(key=lambda choice: choice != word)
        return {"word": word, "choices": [[choice, self._about(choice)] for choice in found[:_MOST_COMPLETIONS]]}

    def _about(self, choice: str) -> str:
        if choice.startswith("/"):
            ours = (COMMANDS | self._chat.plugins.commands()).get(choice[1:])
            return one_line(ours.summary if ours else agent_commands(self._chat).get(choice[1:], ""))
        namespace: dict[str, Any] = self._shell.user_ns
        return self._chat.masker().text(summary(namespace[choice])) if choice in namespace else ""

    def _turn(self, number: int) -> Turn:
        if not (turn := self._chat.journal.state.turns.get(number)):
            raise UsageError(f"There is no turn {number}.")
        return turn

    def _watch(self) -> None:
        if (journal := self._chat.journal) is not self._watched:
            self._watched = journal
            journal.watchers += [self._desk.note, self._feed.note, self._keeper.note]
            self._feed.poke()
