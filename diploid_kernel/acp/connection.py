"""The client's side of ACP v1, for one running engine."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

from .. import __version__
from ..errors import EngineError, EngineExited, EngineTimeout, LoginRequired, UsageError
from ..loop import within
from ..masking import current_masker
from ..rpc import LOGIN_REQUIRED, Json, Peer, RpcError
from ..wording import clip, duration, one_line
from .engine import Engine, presets
from .fields import mapping, mappings, string
from .process import EngineProcess
from .session import EngineSession

_HELLO = {
    "protocolVersion": 1,
    "clientInfo": {"name": "diploid-kernel", "version": __version__},
    "clientCapabilities": {
        "fs": {"readTextFile": False, "writeTextFile": False},
        "terminal": False,
        "auth": {"terminal": True},
        "session": {"notices": {}, "cursors": {}},
        "_meta": {"diploid/progress": True},
    },
}
_REPLAY_TAIL = 0.1  # seconds for which some agents go on replaying after they have answered a load
_MODEL_NAME = re.compile(r"\w[\w .:/@+=,\[\]()-]*")  # a `.cmd` shim hands its arguments to a shell


class Connection:
    def __init__(self, engine: Engine, model: str | None, cwd: Path, timeout: float) -> None:
        self.engine = self.traits = engine
        self.launch_model = model
        self.cwd = cwd
        self.sessions: dict[str, EngineSession] = {}
        self.commands: dict[str, str] = {}
        self.announced_commands = asyncio.Event()
        self.hello: Json = {}
        self._timeout = timeout
        if model and "{model}" in " ".join(engine.command) and not _MODEL_NAME.fullmatch(model):
            raise UsageError(f"{model} cannot be a model's name. See /models.")
        try:
            self.process = EngineProcess(engine.argv(model), engine.environment(model), cwd, self._receive)
        except OSError as error:
            raise EngineError(f"Cannot start {engine.name}: {error}. Check it with /doctor.") from None
        self.peer = Peer(
            self.process.send,
            {"session/request_permission": self._on_permission},
            {"session/update": self._on_update, "_diploid/progress": self._on_progress},
        )
        self.process.exited.add_done_callback(self._on_exit)

    @property
    def auth_methods(self) -> list[Json]:
        return mappings(self.hello.get("authMethods"))

    async def initialize(self) -> None:
        self.hello = await self.control("initialize", _HELLO)
        if (version := self.hello.get("protocolVersion", 1)) != 1:
            raise EngineError(f"{self.engine.name} speaks ACP v{version}, and we speak v1. See /engines.")
        name = mapping(self.hello.get("agentInfo")).get("name")
        self.traits = next((p for p in presets().values() if name and p.agent_name == name), self.engine)

    def offers(self, method: str) -> bool:
        if method == "load":
            return bool(self._offered().get("loadSession"))
        return mapping(self._offered().get("sessionCapabilities")).get(method) not in (None, False)

    def accepts(self, group: str, feature: str) -> bool:
        return bool(mapping(self._offered().get(group)).get(feature))

    async def open(self, method: str, servers: list[Json], system: str = "", /, **params: str) -> EngineSession:
        """Open a session by `new`, `resume`, `load` or `fork`. `system` is added to the agent's system prompt."""
        request: Json = {"cwd": str(self.cwd), "mcpServers": servers, **params}
        if system:
            request["systemPrompt"] = {"mode": "append", "content": [{"type": "text", "text": system}]}
        result = await self.control(f"session/{method}", request)
        is_old = method in ("resume", "load")
        if not (session_id := params["sessionId"] if is_old else string(result.get("sessionId"))):
            raise EngineError(f"{self.engine.name} opened a session without an id. Check it with /doctor.")
        if method != "new":
            await asyncio.sleep(_REPLAY_TAIL)
        session = self.sessions[session_id] = EngineSession(self, session_id, result)
        return session

    async def release_all_but(self, kept: EngineSession) -> None:
        """Some agents run a process for each open session."""
        if self.offers("close") and (self.offers("resume") or self.offers("load")):
            for session_id in self.sessions.keys() - {kept.id}:
                await self.release(session_id)

    async def release(self, session_id: str) -> None:
        del self.sessions[session_id]
        if self.offers("close"):
            with suppress(EngineError):
                await self.control("session/close", {"sessionId": session_id})

    async def control(self, method: str, params: Json) -> Json:
        """A request that involves no model and no person, and so has a time limit."""
        try:
            return await within(self._timeout, self.request(method, params))
        except TimeoutError:
            cause = f"{self.engine.name} did not answer {method} within {duration(self._timeout)}."
            advice = "Check that the command starts an ACP agent, or raise start_timeout."
            raise EngineTimeout(self.explain(cause, advice)) from None

    async def request(self, method: str, params: Json) -> Json:
        try:
            return mapping(await self.peer.request(method, params))
        except RpcError as error:
            said = self._masked(f"{error} {error.data or ''}".strip())
            if error.code in (LOGIN_REQUIRED, 401):
                other_way = f", or {self.traits.login}" if self.traits.login else ""
                message = f"{self.engine.name} wants a login: {said}\nUse /login{other_way}. Then ask again."
                raise LoginRequired(message) from None
            advice = "Ask again, or check the engine with /doctor."
            raise EngineError(f"{self.engine.name} failed at {method}: {said}\n{advice}") from None

    def explain(self, cause: str, advice: str) -> str:
        lines = [f"  {one_line(self._masked(line), 300)}" for line in list(self.process.log)[-8:]]
        return "\n".join([f"{cause} Its last output:" if lines else cause, *lines, advice])

    def _masked(self, text: str) -> str:
        return clip(current_masker(self.engine.user_env).text(text), 1000)

    def _offered(self) -> Json:
        return mapping(self.hello.get("agentCapabilities"))

    def _receive(self, messages: list[Json]) -> None:
        for message in messages:
            if message.get("method", "").startswith("qwen/notify/"):
                self._on_vendor_notice(mapping(message.get("params")))
            self.peer.receive(message)

    def _session(self, params: Json) -> EngineSession | None:
        return self.sessions.get(string(params.get("sessionId")))

    def _on_update(self, params: Json) -> None:
        update = mapping(params.get("update"))
        if update.get("sessionUpdate") == "available_commands_update":
            listed = mappings(update.get("availableCommands"))
            self.commands = {string(c.get("name")).lstrip("/"): string(c.get("description")) for c in listed}
            self.announced_commands.set()
        elif session := self._session(params):
            session.on_update(update)

    def _on_vendor_notice(self, params: Json) -> None:
        if session := self._session(params):
            session.on_selected("model", params.get("currentModelId"))
            session.on_selected("mode", params.get("currentModeId"))

    def _on_progress(self, params: Json) -> None:
        if session := self._session(params):
            session.on_progress(params)

    async def _on_permission(self, params: Json) -> Json:
        session = self._session(params)
        return await session.on_permission(params) if session else {"outcome": {"outcome": "cancelled"}}

    def _on_exit(self, exited: asyncio.Future[str]) -> None:
        advice = "Your next prompt starts it again; /continue goes on from an unfinished reply."
        advice = advice if self.hello else "Check that the command starts an ACP agent; see /doctor."
        self.peer.close(EngineExited(self.explain(f"{self.engine.name} {exited.result()}.", advice)))
