"""Questions as messages with buttons. Allow is offered only below the whole of what would run."""

import asyncio
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from telegram import CallbackQuery

from ...chat.request import Decision, Question
from ...masking import Masker
from ...views.escape import revealed
from ...wording import one_line
from .pages import LONGEST, Span, pages
from .post import Post

if TYPE_CHECKING:
    from .bridge import Telegram

MOST_PARTS = 5

_ROOM = LONGEST - 1000  # the rest is for the title and the outcome
_OUTCOMES = {"allow": "Allowed", "always": "Always allowed", "deny": "Denied"}


@dataclass
class _Asked:
    question: Question
    posts: list[Post]  # the last has the buttons
    choices: dict[str, Decision]  # by what a click sends
    by: str = ""


class Approvals:
    def __init__(self, bridge: "Telegram") -> None:
        self._bridge = bridge
        self._asked: dict[str, _Asked] = {}

    def ask(self, question: Question, place: int, masker: Masker) -> None:
        bridge, key = self._bridge, os.urandom(8).hex()
        title = one_line(revealed(masker.data(question.title)), 300)
        whole = question.detail if title == question.title else f"{question.title}\n{question.detail}"
        detail = revealed(whole[: MOST_PARTS * _ROOM + 1])
        parts = [page.text for page in pages([Span(detail)], _ROOM, is_trimmed=False)] or [""]
        labels: dict[Decision, str] = {"allow": "Allow", "always": f"Always allow {question.always}", "deny": "Deny"}
        if not question.always:
            del labels["always"]

        is_long = len(parts) > MOST_PARTS
        if is_long or masker.data(whole) != whole:  # a mask could hide what it does
            problem = "is too long to show here" if is_long else "holds a secret, which is not sent to Telegram"
            way_out = "Only the notebook's panel can allow it." if bridge.hub.has_panel else "So it cannot be allowed."
            posts = [_post(place, title, Span(f"It {problem}. {way_out}"))]
            labels = {"deny": "Deny"}
        else:
            numbers = [f", part {n} of {len(parts)}" * (len(parts) > 1) for n in range(1, len(parts) + 1)]
            posts = [_post(place, title + n, Span(part, "pre")) for n, part in zip(numbers, parts, strict=True)]
        asked = self._asked[key] = _Asked(question, posts, {f"{key} {choice}": choice for choice in labels})
        posts[-1].buttons = {data: labels[choice] for data, choice in asked.choices.items()}
        for post in posts:
            bridge.outbox.put(post)

        loop = asyncio.get_running_loop()
        question.decision.add_done_callback(lambda _: loop.call_soon_threadsafe(self._settle, key))
        if "allow" not in labels or not bridge.is_on:
            self._leave_to_panel(question)

    def click(self, query: CallbackQuery) -> None:
        words = self._answer(query)
        self._bridge.outbox.try_once(lambda bot: bot.answer_callback_query(query.id, words))

    def close(self) -> None:
        for asked in self._asked.values():
            self._leave_to_panel(asked.question)

    def _answer(self, query: CallbackQuery) -> str:
        if not self._bridge.admits(query.from_user, query.message.chat if query.message else None):
            return "Only a listed user can answer."
        data = query.data or ""
        asked = self._asked.get(data.partition(" ")[0])
        if not asked or data not in asked.choices or asked.question.decision.done():
            return "That question is no longer open."
        # The last part is on their screen, since they have clicked on it.
        if (choice := asked.choices[data]) != "deny" and not all(post.id for post in asked.posts[:-1]):
            return "A part of it has not reached you, so it cannot be allowed here."
        asked.by = f" by {one_line(revealed(query.from_user.first_name), 64)}"
        asked.question.answer(choice)
        return _OUTCOMES[choice]

    def _settle(self, key: str) -> None:
        asked = self._asked.pop(key)
        decision, last = asked.question.decision, asked.posts[-1]
        outcome = "Withdrawn" if decision.cancelled() else _OUTCOMES[decision.result()] + asked.by
        last.text, last.buttons = f"{last.text}\n\n{outcome}.", {}
        self._bridge.outbox.put(last)

    def _leave_to_panel(self, question: Question) -> None:
        if not self._bridge.hub.has_panel:
            question.answer("deny")


def _post(place: int, title: str, body: Span) -> Post:
    """It is not kept, since no question outlives the process."""
    (page,) = pages([Span(f"Allow? {title}\n", "bold"), body])
    return Post(place, page.text, page.entities, is_kept=False)
