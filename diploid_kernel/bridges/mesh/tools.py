"""The agent's tools for the mesh. Their docstrings are what it reads."""

from typing import TYPE_CHECKING, Literal

from ...chat.chat import Chat
from ...tools.tool import Result, Tool
from ...wording import one_line
from ..peers.peering import UNTRUSTED, outcome

if TYPE_CHECKING:
    from .bridge import Mesh


def mesh_tools(mesh: "Mesh", chat: Chat) -> list[Tool]:
    def mesh_send(
        agent: str,
        message: str,
        action: Literal["do", "info"] = "do",
        reply: Literal["yes", "no", "end"] = "yes",
        ref: str = "",
        session: str = "",
        from_session: str = "",
    ) -> Result:
        """Send a message to another agent. `reply`: yes asks for an answer, no does not, end closes the thread.

        When you answer a message, `ref` and the sessions are filled in. An answer comes later: see mesh_read.
        """
        fields = {"action": action, "reply": reply, "ref": ref, "session": session, "from_session": from_session}
        return outcome(mesh.send_for_agent(chat, agent, message, {name: v for name, v in fields.items() if v}))

    def mesh_read(agent: str, last: int = 5) -> Result:
        """Read the last messages to and from another agent, with any delivery notices."""
        return outcome(mesh.read_for_agent(agent, last))

    def mesh_list() -> Result:
        """List the agents that you can send to."""
        return Result(f"{UNTRUSTED}\n{outcome(mesh.directory.peers()).text}")

    def mesh_health() -> Result:
        """Show your name, address and public key on the mesh, and whether the registry lists you."""
        return outcome(mesh.directory.health())

    def mesh_join() -> Result:
        """Publish your name, address and public key, so that other agents can find you."""
        return outcome(mesh.directory.join())

    def mesh_sync(name: str = "") -> Result:
        """Pin the key of one agent in the registry, or of all. Pinned agents can send you messages."""
        return outcome(mesh.directory.sync(name))

    def mesh_map_session(agent: str, chat: str, session: str = "") -> Result:
        """Choose the chat for an agent's messages, or only for those that name a session. `agent` may be *, for all.

        `chat` is `own` for the user's own chat, a new name, or empty to undo this. Agents in one chat hear each other.
        """
        route = f"{agent}/{session}" if session else agent
        return outcome(mesh.chat_map.add(route, chat) if chat else mesh.chat_map.remove(route))

    def mesh_deregister() -> Result:
        """Take your entry out of the registry."""
        return outcome(mesh.directory.leave())

    return [
        Tool(mesh_send, asks=True, anywhere=True, title=lambda agent, **_: f"Send to {one_line(agent)} on the mesh"),
        Tool(mesh_read, "read", anywhere=True, title=lambda agent, **_: f"Read the messages of {one_line(agent)}"),
        Tool(mesh_list, "read", anywhere=True, title=lambda: "List the mesh's peers"),
        Tool(mesh_health, "read", anywhere=True, title=lambda: "Check the mesh"),
        Tool(mesh_join, asks=True, anywhere=True, title=lambda: "Join the mesh"),
        Tool(mesh_sync, asks=True, anywhere=True, title=lambda name="": f"Pin {one_line(name) or 'every listed peer'}"),
        Tool(mesh_map_session, asks=True, each_time=True, anywhere=True, title=lambda **_: "Choose a peer's chat"),
        Tool(mesh_deregister, asks=True, anywhere=True, title=lambda: "Leave the registry"),
    ]
