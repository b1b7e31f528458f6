"""A subagent or a row has no plugins of its own, but its parent's guards rule on its prompt and its tool calls."""

from typing import TYPE_CHECKING, Any

from ..errors import Refused
from ..plugins.base import Answer, Run
from ..plugins.plugins import Plugins, Verdict

if TYPE_CHECKING:
    from ..chat.chat import Chat


class ParentsGuards(Plugins):
    def __init__(self, chat: "Chat", parent: "Chat", hooks: tuple[str, ...] = ("before_turn", "before_tool")) -> None:
        super().__init__(chat)
        self._parent, self._identity, self._hooks = parent, parent.settings.identity, hooks

    def refresh(self) -> None:
        pass

    def has(self, hook: str) -> bool:
        return hook in self._hooks and self._parent.plugins.has(hook)

    async def guard(self, hook: str, unheeded: tuple[type, ...] = (), /, **given: Any) -> Verdict:
        if hook not in self._hooks:
            return Verdict()
        if self.has(hook) and self._parent.settings.identity != self._identity:  # they would change the other's state
            raise Refused(f"the chat has left the identity {self._identity}, whose plugins guard this task.")
        return await self._parent.plugins.guard(hook, (*unheeded, Answer, Run), **given)


async def screened(text: str, chat: "Chat") -> str:
    """What a model may get of a text that is no message of the chat's. Raises Refused."""
    verdict = await chat.plugins.guard("before_turn", (Answer, Run), message=text)
    return verdict.rewrite[1] if verdict.rewrite else text


async def screened_or_withheld(text: str, chat: "Chat") -> str:
    try:
        return await screened(text, chat)
    except Refused as refusal:
        return f"[Withheld. {refusal}]"
