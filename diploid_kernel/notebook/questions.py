"""The questions that wait for a person anywhere in this kernel. The panel shows them all."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..chat.request import Question

waiting: dict[str, "Question"] = {}
watchers: list[Callable[[], object]] = []  # called on any thread


def post(question: "Question") -> None:
    def take_down(_: object) -> None:
        del waiting[key]
        _changed()

    if question in list(waiting.values()):  # it has moved to another output
        return
    waiting[key := os.urandom(8).hex()] = question
    question.decision.add_done_callback(take_down)
    _changed()


def _changed() -> None:
    for watcher in watchers:
        watcher()
