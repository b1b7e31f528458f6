"""Gathers everything that goes to the engine with one prompt."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ..acp.engine import Engine
from ..journal.turn import Turn
from ..masking import Masker
from ..rpc import Json
from ..wording import clip
from ..workspace.mentions import may_name_a_variable
from .context import Attached, attach, surroundings
from .engines import Attachment
from .prompt import compose, interruption, last_sent, missed_turns
from .request import Request

if TYPE_CHECKING:
    from .chat import Chat

_RECOVERIES = {
    "resumed": "{engine} resumed its earlier session.",
    "loaded": "{engine} loaded its earlier session.",
    "rebuilt": "{engine} started a new session, rebuilt from the journal with the conversation so far.",
}


class Briefing:
    def __init__(self, chat: "Chat", request: Request, engine: Engine, masker: Masker) -> None:
        self._chat, self._request, self._engine, self._masker = chat, request, engine, masker
        self.attached = Attached()
        self.withheld_history = False
        self.delivered: Callable[[], None] = lambda: None

    @property
    def mentions_variables(self) -> bool:
        return may_name_a_variable(self._request.text, self._chat.workspace)

    def attach_mentions(self) -> None:
        """On the caller's thread, since it touches the user's objects."""
        if not self._request.is_command:
            self.attached = attach(self._request.text, self._chat.workspace, self._chat.folder, self._masker)

    def blocks(self, attachment: Attachment, turn: Turn, notice: Callable[[str], None]) -> list[Json]:
        chat, engine, earlier = self._chat, self._engine, last_sent(turn.parent)
        note = interruption(earlier)
        if not attachment.journalled:
            how = attachment.journal(chat.journal, is_first=earlier is None)
            if recovery := _RECOVERIES.get(how):
                note = f"{recovery.format(engine=engine.name)} {note}".strip()
                notice(note)
        history = missed_turns(earlier, chat.journal.state.session.links[engine.key].knows, engine.history_limit)
        if self._request.is_command:  # the agent only sees its own command if nothing comes before it
            self.withheld_history = bool(history)
            return compose(self._request.text, [])

        around = self._surroundings()
        self.delivered = lambda: attachment.told.update(around, error="")
        images = [*self._request.images, *self.attached.images]
        if images and not attachment.live.connection.accepts("promptCapabilities", "image"):
            instead = "it gets none" if self._request.images else "only their descriptions are attached"
            notice(f"{engine.name} takes no images, so {instead}.")
            images = []
        return self._compose([history, note, *self._kernel_news(earlier)], around, attachment.told, images)

    def preview(self) -> str:
        """The prompt as it would go now, with nothing started and nothing journalled."""
        session, engine = self._chat.journal.state.session, self._engine
        earlier, link = last_sent(session.head), session.links.get(engine.key)
        history = missed_turns(earlier, link.knows if link else None, engine.history_limit)
        running = self._chat.engines.running(engine, session)
        told = running.told if running else {}
        blocks = self._compose([history, interruption(earlier)], self._surroundings(), told, self.attached.images)
        return "".join(block.get("text") or f"[{block['mimeType']}]\n\n" for block in blocks)

    def _kernel_news(self, earlier: Turn | None) -> Iterator[str]:
        if earlier and not earlier.is_current and self._chat.workspace and self._engine.takes_tools:
            yield "Python has restarted since the last turn. Its variables are gone, apart from any listed below."
        if self._request.replayed:
            yield "These steps of an earlier answer to this message have just been run. Do not run them again:"
            for code, result in self._request.replayed.steps:
                yield self._masker.text(f"```python\n{code}\n```\nIt gave:\n{clip(result.text, 2000)}")

    def _surroundings(self) -> dict[str, str]:
        toolbox = self._chat.toolbox if self._engine.takes_tools else None
        return surroundings(self._chat.workspace, toolbox, self._masker)

    def _compose(self, past: list[str], around: dict[str, str], told: dict[str, str], images: list[Json]) -> list[Json]:
        news = [text for name, text in around.items() if told.get(name) != text]
        output = [self._request.output.instruction] if self._request.output else []
        return compose(self._request.text, [*past, *news, *self.attached.texts, *output], images)
