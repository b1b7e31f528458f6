"""Gathers everything that goes to the engine with one prompt."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from ..acp.engine import Engine
from ..journal.session import Link
from ..journal.turn import Turn
from ..masking import Masker
from ..rpc import Json
from ..wording import clip
from ..workspace.mentions import may_name_a_variable
from .attachment import Attachment, SystemPrompt
from .budget.blocks import MEMORY_BLOCKS
from .budget.history import to_summarise
from .budget.scene import News, Scene, fingerprint, news
from .budget.table import Told
from .context import Attached, attach
from .prompt import compose, interruption, last_sent
from .recall import heed_forgetting, recall
from .report import Report, Verbatim
from .request import Request
from .target import Target

if TYPE_CHECKING:
    from .chat import Chat

_RECOVERIES = {
    "resumed": "{engine} resumed its earlier session.",
    "loaded": "{engine} loaded its earlier session.",
    "rebuilt": "{engine} started a new session, rebuilt from the journal with the conversation so far.",
    "compacted": "{engine} started a new session, rebuilt from the journal in shorter form to free its context.",
}


def system_prompt(chat: "Chat", engine: Engine) -> SystemPrompt:
    scene = Scene(chat, engine, chat.masker(), chat.budget(engine))
    text, cap = scene.masked(scene.persona.text), scene.budget.cap("identity")
    return SystemPrompt(scene.fitted("identity", text, cap), text and fingerprint(text, cap), scene.notices)


class Briefing:
    def __init__(self, chat: "Chat", request: Request, target: Target, masker: Masker) -> None:
        self._chat, self._request, self._target, self._engine = chat, request, target, target.engine
        self.scene = Scene(chat, target.engine, masker, chat.budget(target.engine), request.text)
        self.attached = Attached()
        self.withheld_history = False
        self.news = News()
        self._told: Told = {}
        # The agent only sees its own command if nothing comes before it.
        self.passes_through = request.is_command and not chat.skills.is_command(request.text)

    @property
    def mentions_variables(self) -> bool:
        return may_name_a_variable(self._request.text, self._chat.workspace)

    def attach_mentions(self) -> None:
        """On the caller's thread, since it touches the user's objects."""
        attached = attach(self._request.text, self._chat.workspace, self._chat.folder, self.scene.masker)
        self.attached = Attached(mentions=attached.mentions) if self.passes_through else attached

    async def prepare(self, turn: Turn, record: Callable[[Json], None]) -> tuple[Attachment, list[Json]]:
        """An engine's session that has room, and the prompt for it."""
        chat, scene, key = self._chat, self.scene, self._engine.key
        if not self.passes_through and (why := await self._recall()):
            await chat.engines.retire(self._engine, chat.journal, why)
        if chat.mind.heeded != chat.mind.stamp:
            chat.mind.heeded = chat.mind.stamp
            heed_forgetting(chat)
        attachment = await chat.engines.attach(self._target, chat.journal, record)
        scene.earlier = last_sent(turn.parent)
        note = interruption(scene.earlier)
        if not attachment.journalled:
            scene.notices += attachment.system.notices
            if recovery := _RECOVERIES.get(attachment.journal(chat.journal, is_first=scene.earlier is None)):
                note = f"{recovery.format(engine=self._engine.name)} {note}".strip()
                record({"type": "notice", "text": note})
        link = chat.journal.state.session.links[key]
        if self.passes_through:
            self.withheld_history = scene.earlier is not link.knows
            attachment.told = None  # it may be /clear
            return attachment, compose(self._request.text, [])

        await chat.compaction.fit(self._target, scene.budget, scene.earlier, link.knows, record)
        images = [*self._request.images, *self.attached.images]
        if images and not attachment.live.connection.accepts("promptCapabilities", "image"):
            instead = "it gets none" if self._request.images else "only their descriptions are attached"
            record({"type": "notice", "text": f"{self._engine.name} takes no images, so {instead}."})
            images = []
        blocks = self._compose(note, link, attachment, images)
        chat.skills.note_calls(scene.catalogue, self._request.text)
        for notice in (*chat.unheard([*scene.catalogue.problems, *scene.notices]), *scene.recalled.notices):
            record({"type": "notice", "text": notice})
        attachment.told, attachment.shrinks = self._told, link.gauge.shrinks
        self.news.add_to(self._told, is_sure=False)
        return attachment, blocks

    def sent(self, attachment: Attachment, blocks: list[Json]) -> Json:
        """The event: how much was sent, and none of it."""
        engine, sizes = self._engine, {name: len(text) for name, text in self.news.texts.items()}
        event = {"type": "sent", "engine": engine.name, "link": engine.key, "model": attachment.live.current("model")}
        is_first = not self._chat.journal.state.session.links[engine.key].gauge.characters
        characters = sum(len(block.get("text", "")) for block in blocks) + is_first * len(attachment.system.text)
        return {**event, "characters": characters, "blocks": sizes}

    def ended(self, *, remembered: bool) -> None:
        self.news.add_to(self._told, is_sure=remembered)

    async def preview(self) -> Report:
        """The prompt as it would go now, with nothing started and nothing journalled."""
        chat, scene, session = self._chat, self.scene, self._chat.journal.state.session
        if self.passes_through:
            return Report("Nothing was sent.", unsaved=[Verbatim(self._request.text)])
        link = None if await self._recall() else session.links.get(self._engine.key)
        scene.earlier, running = last_sent(session.head), chat.engines.running(self._engine, session)
        blocks = self._compose(interruption(scene.earlier), link, running, self.attached.images)
        if not self._engine.small and to_summarise(scene.earlier, scene.known, scene.budget.cap("history")):
            scene.notices.append("The turns that are left out here would be summarised first.")
        sizes = ", ".join(f"{name} {len(text):,}" for name, text in self.news.texts.items())
        return Report(
            *self.attached.notices,
            *scene.catalogue.problems,
            *scene.notices,
            *scene.recalled.notices,
            sizes and f"Blocks, in characters: {sizes}.",
            "Nothing was sent.",
            unsaved=[Verbatim("".join(block.get("text") or f"[{block['mimeType']}]\n\n" for block in blocks))],
        )

    def has(self, block: str, piece: str, text: str) -> None:
        """A tool has given the session what would otherwise come with the next prompt."""
        digest = fingerprint(self.scene.masked(text), self.scene.budget.cap(block))
        self.news.changes.setdefault(block, {})[piece] = digest

    async def _recall(self) -> str:
        """Also says why the engine's session cannot go on, if it cannot."""
        chat, scene, budget = self._chat, self.scene, self.scene.budget
        memory, link = chat.memory, chat.journal.state.link_to_follow(self._engine.key)
        caps = budget.cap("promoted"), budget.cap("recall")
        choose = partial(recall, memory, scene.masker.text(self._request.text), *caps, small=self._engine.small)
        scene.recalled, is_tainted = await chat.mind.consult(lambda: (choose(), chat.mind.holds_forgotten(link)))
        incoming = len(self._request.text) + sum(map(len, self.attached.texts))
        return "rebuilt" if is_tainted else "compacted" * chat.compaction.is_due(self._target, budget, incoming)

    def _compose(self, note: str, link: Link | None, attachment: Attachment | None, images: list[Json]) -> list[Json]:
        scene = self.scene
        scene.notes, scene.known = (
            [note, *self._request.context, *self._kernel_news(scene.earlier)],
            link.knows if link else None,
        )
        self._told = _told(link, attachment) if link and not self._engine.small else {}
        self.news = news(scene, self._told)
        output = [self._request.output.instruction] if self._request.output else []
        texts = dict(self.news.texts)
        # Apart, so that a small model's engine does not cut them along with a long description.
        apart = [texts.pop(name, "") for name in MEMORY_BLOCKS] if self._engine.small else []
        return compose(self._request.text, [*texts.values(), *self.attached.texts, *output], images, apart)

    def _kernel_news(self, earlier: Turn | None) -> Iterator[str]:
        if self._request.is_command:
            yield f"The message calls the skill {self._request.text.split()[0][1:]}."
        if earlier and not earlier.is_current and self._chat.workspace and self._engine.takes_tools:
            yield "Python has restarted since the last turn. Its variables are gone, apart from any listed below."
        if self._request.replayed:
            yield "These steps of an earlier answer to this message have just been run. Do not run them again:"
            for code, result in self._request.replayed.steps:
                yield f"```python\n{code}\n```\nIt gave:\n{clip(result.text, 2000)}"


def _told(link: Link, attachment: Attachment | None) -> Told:
    """Of a session that was reopened, or that the agent has compacted, only the system prompt is sure."""
    if attachment and attachment.told is not None and attachment.shrinks == link.gauge.shrinks:
        return attachment.told
    return {"identity": {"": link.system}} if link.system else {}
