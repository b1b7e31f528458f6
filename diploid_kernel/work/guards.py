"""A subagent has no plugins of its own, but its parent's guards rule on its prompt and its tool calls."""

from typing import Any

from ..chat.chat import Chat
from ..errors import Refused
from ..plugins.base import Answer, Run
from ..plugins.plugins import Plugins, Verdict


class ParentsGuards(Plugins):
    def __init__(self, chat: Chat, parent: Chat) -> None:
        super().__init__(chat)
        self._parent, self._identity = parent, parent.settings.identity

    def refresh(self) -> None:
        pass

    def has(self, hook: str) -> bool:
        return hook in ("before_turn", "before_tool") and self._parent.plugins.has(hook)

    async def guard(self, hook: str, unheeded: tuple[type, ...] = (), /, **given: Any) -> Verdict:
        if not self.has(hook):
            return "", None
        if self._parent.settings.identity != self._identity:  # they would note it in the other's state
            raise Refused(f"the chat has left the identity {self._identity}, whose plugins guard this task.")
        return await self._parent.plugins.guard(hook, (*unheeded, Answer, Run), **given)
