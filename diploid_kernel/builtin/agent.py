"""The ACP methods, which are the same for both engines."""

import asyncio
import uuid
from collections.abc import Callable

from .. import __version__
from ..rpc import INVALID_PARAMS, NOT_FOUND, Json, Peer, RpcError
from .session import Prompt, Session
from .turn import Turn


class Agent:
    def __init__(self, session_type: type[Session], send: Callable[[Json], None]) -> None:
        self._session_type = session_type
        self._sessions: dict[str, Session] = {}
        self._turns: dict[str, asyncio.Task[str]] = {}
        self._client_capabilities: Json = {}
        self.peer = Peer(
            send,
            requests={
                "initialize": self._initialize,
                "session/new": self._new_session,
                "session/set_config_option": self._set_option,
                "session/prompt": self._prompt,
                "session/close": self._close_session,
            },
            notifications={"session/cancel": self._cancel},
        )

    async def close(self) -> None:
        await asyncio.gather(*(self._close_session({"sessionId": name}) for name in self._sessions))

    async def _initialize(self, params: Json) -> Json:
        self._client_capabilities = params.get("clientCapabilities") or {}
        return {
            "protocolVersion": 1,
            "agentInfo": {"name": f"diploid-{self._session_type.engine}", "version": __version__},
            "agentCapabilities": {"sessionCapabilities": {"close": {}}, **self._session_type.capabilities},
            "authMethods": [],
        }

    async def _new_session(self, params: Json) -> Json:
        session_id = uuid.uuid4().hex
        session = self._sessions[session_id] = await self._session_type.open(params)
        return {"sessionId": session_id, "configOptions": session.options()}

    async def _set_option(self, params: Json) -> Json:
        session, model = self._session(params), params.get("value")
        if params.get("configId") != "model" or not model or not isinstance(model, str):
            raise RpcError(INVALID_PARAMS, "The only option is `model`, and its value is a model's name.")
        session.choose(model)
        return {"configOptions": session.options()}

    async def _prompt(self, params: Json) -> Json:
        session, session_id = self._session(params), params["sessionId"]
        if session_id in self._turns:
            raise RpcError(INVALID_PARAMS, "This session is still answering. Wait for it, or cancel it.")
        prompt = Prompt.from_blocks(params.get("prompt") or [])
        turn = Turn(self.peer, session_id, self._client_capabilities)
        reply = self._turns[session_id] = asyncio.create_task(session.reply(prompt, turn))
        try:
            return turn.response(await reply)
        except asyncio.CancelledError:
            return turn.response("cancelled")
        finally:
            del self._turns[session_id]

    def _cancel(self, params: Json) -> None:
        if reply := self._turns.get(str(params.get("sessionId"))):
            reply.cancel()

    async def _close_session(self, params: Json) -> Json:
        session = self._session(params)
        del self._sessions[params["sessionId"]]
        if reply := self._turns.get(params["sessionId"]):
            reply.cancel()
            await asyncio.wait([reply])
        await session.close()
        return {}

    def _session(self, params: Json) -> Session:
        session_id = str(params.get("sessionId"))
        if session_id not in self._sessions:
            raise RpcError(NOT_FOUND, f"There is no session {session_id}. Start a new one.")
        return self._sessions[session_id]
