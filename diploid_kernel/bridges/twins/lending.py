"""Runs one of our tools for a peer, as a turn without a model: so it is approved and journalled like any other call."""

import json
from typing import TYPE_CHECKING

from ...acp.session import Outcome
from ...chat.chat import Chat
from ...chat.engine_turn import EngineTurn
from ...chat.request import Request
from ...errand import Errand
from ...errors import Refused
from ...rpc import Json
from ...tools.tool import Result, Tool
from ...wording import clip
from ..remote import Remote

if TYPE_CHECKING:
    from .bridge import Twins


class _ToolTurn(EngineTurn):
    def __init__(self, chat: Chat, errand: Errand, name: str, params: Json) -> None:
        request = Request(f"Tool request: {name} {clip(json.dumps(params, ensure_ascii=False), 2000)}")
        super().__init__(chat, request, chat.target(), errand)
        self._name, self._params = name, params
        self.result = Result("The call was stopped.", failed=True)

    async def _answer(self) -> Outcome:
        self.record({"type": "sent", "engine": "twins", "link": ""})
        self.result = await self.call(self._name, self._params)
        return Outcome("end_turn", {}, None)


def offered(twins: "Twins") -> dict[str, Tool]:
    """Looked up each time, since the user may define a function after the bridge has started."""
    tools = twins.hub.main.toolbox.tools
    return {name: tools[name] for name in twins.options.get("tools", ()) if name in tools}


async def lend(twins: "Twins", peer: str, name: str, params: Json) -> Result:
    if not (tool := offered(twins).get(name)):
        raise Refused(f"{name[:100]} is not offered. On offer: {', '.join(offered(twins)) or 'nothing'}.")
    # Not in the peer's own chat, where our agent may be waiting for this very peer.
    chat = await twins.hub.chat(f"twins_tools-{peer}")

    async def work(errand: Errand) -> Result:
        async with chat.its_turn(errand):
            chat.refresh_settings()
            chat.plugins.refresh()
            plugins = chat.plugins.registry.loaded.values()  # whose state is kept with this chat
            if name not in {*chat.toolbox.own, *(each.name for plugin in plugins for each in plugin.tools)}:
                chat.toolbox.tools[name] = tool
            await chat.run(running := _ToolTurn(chat, errand, name, params))
        return running.result

    return await twins.hub.carry_out(chat, Remote(twins.hub, twins.sender(peer)), work)
