"""`%%agent --background`: a task that knows the conversation, and joins it as the cell's turn when it is done."""

from collections.abc import Callable
from dataclasses import replace

from ..chat.budget.history import retell
from ..chat.chat import Chat
from ..chat.prompt import last_sent
from ..chat.recall import heed_forgetting
from ..chat.report import Report
from ..chat.request import Audience, Request
from ..journal.turn import Turn
from ..work.reports import following

_HISTORY = 20_000  # characters


class BackgroundCells:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._pointed_out: set[str] = set()

    async def earlier(self, request: Request, prompt: str, slot: str, audience: Audience) -> Report | None:
        """Run All must not start the same work twice. If the cell has changed, its earlier work is stopped."""
        background = self._chat.work
        if not (
            work := next((each for each in self._chat.journal.state.unsettled.values() if each.slot == slot), None)
        ):
            return None
        live = background.live_of(work)
        if work.text == prompt and not request.fresh and (not live or _options(live.request) == _options(request)):
            if live:
                live.request = replace(live.request, background=request.background)  # it may bind another name
                live.move_to(audience)
                return following(work, background, with_result=False)
            if work.id not in self._pointed_out:
                self._pointed_out.add(work.id)
                return Report(
                    f"An earlier kernel has left {work.id} unfinished. To start it anew, run this cell once more."
                )
        await background.stop(work, audience)
        return None

    def start(self, request: Request, audience: Audience, record: Callable[[Turn], None]) -> Report:
        chat, journal = self._chat, self._chat.journal

        async def join(turn: Turn) -> None:
            async with chat.exclusive:
                if chat.journal is journal:  # else another identity has taken over, and must not have it
                    record(turn)
            assert live.request.background
            live.request.background(turn)

        heed_forgetting(chat)
        history = retell(last_sent(journal.state.session.head), None, _HISTORY)
        live = chat.work.add("task", replace(request, context=[history]), audience, slot=request.slot)
        live.join = join
        return following(live.work, chat.work, with_result=False)


def _options(request: Request) -> object:
    return request.engine, request.model, request.output and request.output.schema
