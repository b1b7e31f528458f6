"""A request as its sender sees it."""

import asyncio
from typing import TYPE_CHECKING

from ..chat.request import Question
from ..chat.sender import Sender
from ..notebook import questions
from ..views.view import View

if TYPE_CHECKING:
    from .hub import Hub

PATIENCE = 15 * 60  # seconds for which a question waits


class Remote(View):
    """By itself it shows the sender nothing, and puts its questions to the user in the panel, if there is one."""

    def __init__(self, hub: "Hub", sender: Sender, *, asks_sender: bool = False) -> None:
        """With `asks_sender` the sender is a person who may approve, and a subclass's `ask` reaches them."""
        super().__init__()
        self.hub, self.sender = hub, sender
        self.can_ask = asks_sender or hub.has_panel

    def sequel(self, *, text: bool) -> View:
        assert self.sender
        return Remote(self.hub, self.sender)

    def ask(self, question: Question) -> None:
        questions.post(question)
        timer = asyncio.get_running_loop().call_later(PATIENCE, question.answer, "deny")
        question.decision.add_done_callback(lambda _: timer.cancel())
