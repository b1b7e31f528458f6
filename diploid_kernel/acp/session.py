"""One session inside an engine: its selectors, and the one prompt that it may be answering."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from ..rpc import Json
from .fields import mapping, mappings, numbers, string
from .selector import read_selectors
from .updates import Translator

if TYPE_CHECKING:
    from .connection import Connection

_ASKING_MODES = ("default", "read-only", "approve", "manual", "ask")
_CANCELLED = {"outcome": {"outcome": "cancelled"}}


class Listener(Protocol):
    def record(self, event: Json) -> None: ...

    def serves(self, call: Json) -> bool:
        """Whether the listener will hear of this tool call by itself, so that the agent's account is not wanted."""

    async def permit(self, call: Json) -> str:
        """Answer "allow", "always", "deny" or "cancel"."""


@dataclass
class Outcome:
    stop_reason: str
    usage: Json
    cursor: str | None


class EngineSession:
    def __init__(self, connection: "Connection", session_id: str, opened: Json) -> None:
        self.connection = connection
        self.id = session_id
        self.selectors = read_selectors(opened)
        self.initial_model = self.current("model")
        # Updates outside a prompt, such as the history that a load replays, have no listener and are dropped.
        self._turn: tuple[Listener, Translator] | None = None
        self._cursor: str | None = None

    @property
    def can_switch_model(self) -> bool:
        return "model" in self.selectors and len(self.selectors["model"].choices) > 1

    @property
    def asking_mode(self) -> str | None:
        offered = self.selectors["mode"].choices if "mode" in self.selectors else {}
        known = (self.connection.traits.asking_mode, *_ASKING_MODES)
        return next((mode for mode in known if mode and mode in offered), None)

    def current(self, category: str) -> str | None:
        return self.selectors[category].current if category in self.selectors else None

    async def select(self, category: str, wanted: str) -> str:
        selector = self.selectors[category]
        value = selector.match(wanted)
        if value != selector.current:
            method, params = selector.request(value)
            result = await self.connection.control(method, {"sessionId": self.id, **params})
            selector.current = value
            self.selectors |= read_selectors(result)
        return value

    async def prompt(self, blocks: list[Json], listener: Listener) -> Outcome:
        self._turn, self._cursor = (listener, Translator(self.connection.traits, listener.serves)), None
        try:
            result = await self.connection.request("session/prompt", {"sessionId": self.id, "prompt": blocks})
        finally:
            self._turn = None
        usage = numbers(
            result.get("usage"),
            input_tokens="inputTokens",
            output_tokens="outputTokens",
            cached_tokens="cachedReadTokens",
        )
        return Outcome(string(result.get("stopReason")) or "end_turn", usage, self._cursor)

    def cancel(self) -> None:
        self.connection.peer.notify("session/cancel", {"sessionId": self.id})

    def on_update(self, update: Json) -> None:
        match update.get("sessionUpdate"):
            case "config_option_update":
                self.selectors |= read_selectors(update)
            case "current_mode_update":
                self.on_selected("mode", update.get("currentModeId"))
            case "cursor_update":
                if mapping(update.get("anchor")).get("position") == "after":
                    self._cursor = string(update.get("cursorId"))
            case _ if self._turn:
                listener, translator = self._turn
                for event in translator.events(update):
                    if event["type"] in ("text", "tool"):
                        self._cursor = None  # only a cursor after the whole reply marks the turn's end
                    listener.record(event)

    def on_selected(self, category: str, value: object) -> None:
        if category in self.selectors and isinstance(value, str):
            self.selectors[category].current = value

    def on_progress(self, params: Json) -> None:
        if self._turn:
            amounts = numbers(params, done="done", total="total")
            self._turn[0].record({"type": "status", "text": string(params.get("label")), **amounts})

    async def on_permission(self, params: Json) -> Json:
        if not self._turn:
            return _CANCELLED
        listener, translator = self._turn
        update = mapping(params.get("toolCall"))
        for event in translator.tool_events(update):
            listener.record(event)
        decision = await listener.permit(translator.call(update))
        # We remember "always" ourselves: the agent's own can outlive the kernel, and would bypass deny rules.
        kinds = {
            "allow": ("allow_once", "reject_once"),
            "always": ("allow_once", "allow_always"),
            "deny": ("reject_once", "reject_always"),
        }.get(decision, ())
        for kind in kinds:
            for option in mappings(params.get("options")):
                if option.get("kind") == kind:
                    return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
        return _CANCELLED
