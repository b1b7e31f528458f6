"""A request as it shows on the phone."""

import time
from typing import TYPE_CHECKING

from ...chat.chat import Chat
from ...chat.report import Markdown, Report
from ...chat.request import Question
from ...chat.sender import Sender
from ...journal.turn import Turn
from ...rpc import Json
from ...views.escape import printable
from ...views.markdown import PICTURES
from ...views.plain import footer
from ...wording import duration, one_line
from ..remote import Remote
from .passage import Item, Passage, Remark
from .post import Post

if TYPE_CHECKING:
    from .bridge import Telegram

_TYPING_LASTS = 4.5  # seconds


class PhoneView(Remote):
    def __init__(
        self, bridge: "Telegram", chat: Chat, sender: Sender, place: int, message: int, *, only_asks: bool = False
    ) -> None:
        super().__init__(bridge.hub, sender, asks_sender=True)
        self.chat, self._first_bridge, self._place, self._message = chat, bridge, place, message
        self._only_asks = only_asks
        self._question: Question | None = None
        self._heartbeat: Post | None = None
        self._sent_at = self._written_at = self._shown_at = time.monotonic()
        self._typed_at = float("-inf")
        self._start_afresh()

    @property
    def _bridge(self) -> "Telegram":
        """Background work can outlast the bridge that took its request."""
        running = self.hub.bridges.get(self._first_bridge.name)
        return running if isinstance(running, type(self._first_bridge)) and running.is_on else self._first_bridge

    def sequel(self, *, text: bool) -> "PhoneView":
        assert self.sender
        return PhoneView(self._bridge, self.chat, self.sender, self._place, self._message, only_asks=not text)

    def begin(self, turn: Turn, *, thoughts: bool) -> None:
        super().begin(turn, thoughts=thoughts)
        self._end_heartbeat()

    def show(self, event: Json) -> None:
        super().show(event)
        if self._only_asks:
            return
        match event["type"]:
            case "text":
                self._write(Markdown, event["text"])
            case "thought" if self.thoughts:
                self._write(Remark, event["text"])
            case "notice" | "attached" | "retry":
                self._add(Remark(event["text"]))
            case "plan" if self.turn and self.turn.plan:
                self._update("plan", self.turn.plan)
            case "image":
                self._picture(event["mime"], event["data"])
            case "tool" if self.turn:
                self._update(f"call {event['id']}", self.turn.calls[event["id"]])
                for bundle in event.get("outputs", ()):
                    if mime := next((mime for mime in PICTURES if mime in bundle), None):
                        self._picture(mime, bundle[mime])
            case "status" if event.get("text", "").startswith("waiting") and not self._heartbeat:
                self._beat()
        if not self.turn:  # only a turn has ticks
            self._send()

    def ask(self, question: Question) -> None:
        super().ask(question)
        self._break()
        self._question = question
        self._bridge.approvals.ask(question, self._place, self.chat.masker())

    def tick(self) -> None:
        now, options = time.monotonic(), self._bridge.options
        if self._only_asks:
            return
        if now - self._sent_at >= options["pace"]:
            self._send()
        if self._question and not self._question.decision.done():
            self._shown_at = now
        elif now - self._shown_at >= options["heartbeat"]:
            self._beat()
        elif now - self._typed_at >= _TYPING_LASTS and not self._heartbeat:
            self._typed_at = now
            self._bridge.outbox.try_once(lambda bot: bot.send_chat_action(self._place, "typing"))

    def finish(self, report: Report | None) -> None:
        turn = None if self._only_asks else self.turn
        if turn and (turn.stop_reason != "end_turn" or not self._has_answered):
            self._break()
            if turn.error:
                self._add(turn.error, is_silent=False)
            self._add(Remark(footer(turn)), is_silent=False)
        for passage in self._homes.values():  # the end of a turn ends its calls
            self._touch(passage)
        self._break()
        if report:
            for block in (*report.unsaved, *report.blocks) or ["Done."]:
                self._add(block, is_silent=False).is_kept = not report.unsaved
            self._break()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._passage: Passage | None = None  # the one that is still growing
        self._changed: list[Passage] = []
        self._homes: dict[str, Passage] = {}  # where each call, and the plan, is shown
        self._reply_to: int | None = self._message
        self._has_answered = False

    def _write(self, kind: type[Markdown | Remark], text: str) -> None:
        """The answer starts a new message after a pause or a tool, since an edit would not ring."""
        passage, now = self._passage, time.monotonic()
        last = passage.items[-1] if passage else None
        has_paused = now - self._written_at >= self._bridge.options["pause"]
        self._written_at = now
        if passage and isinstance(last, kind) and not (has_paused and passage.is_at_rest):
            last.text += text
            self._touch(passage)
        elif text.strip():
            self._break()
            self._add(kind(text), is_silent=kind is Remark)
            self._has_answered |= kind is Markdown

    def _add(self, item: Item, *, is_silent: bool = True) -> Passage:
        if not self._passage:
            self._passage = Passage(self._place, [], self._reply_to, is_silent)
            self._reply_to = self._reply_to if is_silent else None
        self._passage.items.append(item)
        self._touch(self._passage)
        return self._passage

    def _update(self, key: str, item: Item) -> None:
        if key not in self._homes:
            self._homes[key] = self._add(item)
        self._touch(self._homes[key])

    def _touch(self, passage: Passage) -> None:
        if passage not in self._changed:
            self._changed.append(passage)

    def _picture(self, mime: str, data: str) -> None:
        self._break()
        self._bridge.outbox.put(Post(self._place, picture={"mime": mime, "data": data}))
        self._has_answered = True

    def _break(self) -> None:
        """What follows goes into a new message."""
        if self._passage:
            self._touch(self._passage)
        self._passage = None
        self._send()
        self._end_heartbeat()

    def _send(self) -> None:
        changed, self._changed = self._changed, []
        for passage in changed:
            self._sent_at = time.monotonic()
            for post in passage.changed_posts(self.chat.masker(), is_growing=passage is self._passage):
                self._bridge.outbox.put(post)
                self._end_heartbeat()

    def _beat(self) -> None:
        self._send()
        self._shown_at = now = time.monotonic()
        calls = self.turn.calls.values() if self.turn else ()
        tool = next((f"running {call.label}" for call in calls if call.status == "in_progress"), "still working")
        doing = one_line(self.chat.masker().data(printable(self._status.get("text") or tool)), 200)
        self._heartbeat = self._heartbeat or Post(self._place, is_silent=True, is_kept=False)
        self._heartbeat.text = f"⏳ {doing}" + f" · {duration(now - self._started)}" * bool(self.turn)
        self._bridge.outbox.put(self._heartbeat)

    def _end_heartbeat(self) -> None:
        heartbeat, self._heartbeat, self._shown_at = self._heartbeat, None, time.monotonic()
        if heartbeat:
            heartbeat.text = ""
            self._bridge.outbox.put(heartbeat)
