"""One plugin at work in one chat: its instance, its tools and commands, and its state."""

import asyncio
import copy
import inspect
import json
import typing
from collections.abc import Callable, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Any

from ..errors import UsageError, suggest
from ..rpc import Json
from ..schemas import explain
from ..tools.tool import Result, Tool, ToolError
from ..tracebacks import format_error
from .base import COMMAND, TOOL, Plugin
from .hooks import GUARDS

if TYPE_CHECKING:
    from ..chat.chat import Chat

STATE_LIMIT = 100_000  # characters of JSON

_encode = json.JSONEncoder(allow_nan=False).encode


class Loaded:
    def __init__(self, name: str, plugin: type, entry: Json, chat: "Chat") -> None:
        self.name, self.source, self.options = name, entry["source"], entry["options"]
        self.instance: Any = plugin(**_validated(name, plugin, self.options))
        if isinstance(self.instance, Plugin):
            self.instance._chat, self.instance._enabled_as = chat, name
        self.initial: Json = copy.deepcopy(getattr(self.instance, "state", {}))
        self.instance.state = copy.deepcopy(self.initial)
        self.has_view = bool(self.initial) or hasattr(plugin, "view")
        self.is_guard = any(hasattr(plugin, hook) for hook in GUARDS)
        self.about = (plugin.__doc__ or "").strip().partition("\n")[0]
        self.tools = [_tool(method, has_kernel=bool(chat.workspace), **marks) for method, marks in self._marked(TOOL)]
        self.commands = {method.__name__: method for method, _ in self._marked(COMMAND)}
        self.problem = ""
        self._saved: Json | None = None  # the journal's, from which the instance's was last made or into which put
        self._encoded = self._encode()

    def take_up(self, saved: Json | None) -> None:
        """After a restart, a branch or a replay, the journal's state is not the one that we left there."""
        if saved is not self._saved:
            self.instance.state, self._saved = copy.deepcopy(self.initial | (saved or {})), saved
            self._encoded = self._encode()

    def changes(self) -> tuple[Json, list[str]]:
        """The keys that have new values, and those that are gone. A state that cannot be kept is taken back."""
        try:
            now = self._encode()
        except UsageError:
            self.instance.state = {key: json.loads(text) for key, text in self._encoded.items()}
            raise
        before, self._encoded = self._encoded, now
        changed = {key: json.loads(text) for key, text in now.items() if before.get(key) != text}
        return changed, [key for key in before if key not in now]

    def saved_as(self, saved: Json | None) -> None:
        self._saved = saved

    def _encode(self) -> dict[str, str]:
        try:
            encoded = {key + "": _encode(value) for key, value in [*self.instance.state.items()]}
        except (TypeError, ValueError, AttributeError, RecursionError, RuntimeError) as error:
            raise UsageError(
                f"The state of {self.name} must be a dict of JSON values with text keys: {error}."
            ) from None
        if sum(map(len, encoded.values())) > STATE_LIMIT:
            raise UsageError(f"The state of {self.name} is over {STATE_LIMIT:,} characters. Keep less, or use a file.")
        return encoded

    def _marked(self, mark: str) -> Iterator[tuple[Any, Any]]:
        for name, function in inspect.getmembers(type(self.instance), inspect.isfunction):
            if marks := getattr(function, mark, None):
                yield getattr(self.instance, name), marks


def _validated(name: str, plugin: type, options: Json) -> Json:
    """Options come as text, and are read by the hints of `__init__`."""
    parameters = inspect.signature(plugin).parameters
    if unknown := next((option for option in options if option not in parameters), None):
        raise UsageError(f"{name} has no option {unknown}. {suggest(unknown, parameters)}")
    if masked := next((option for option, value in options.items() if "[masked" in str(value)), None):
        raise UsageError(f"The option {masked} is masked in the journal. Give it: /plugin enable {name} {masked}=…")
    if not options:
        return {}
    from pydantic import TypeAdapter, ValidationError

    hints, valid = typing.get_type_hints(inspect.getattr_static(plugin, "__init__")), {}
    for option, value in options.items():
        default = parameters[option].default
        guess = type(default) if isinstance(default, int | float) else Any
        try:
            valid[option] = TypeAdapter(hints.get(option, guess)).validate_python(value)
        except ValidationError as error:
            raise UsageError(f"The option {option} of {name} cannot be {value}: {explain(error)}") from None
    return valid


def _tool(method: Callable[..., Any], *, asks: bool, anywhere: bool, has_kernel: bool, **more: Any) -> Tool:
    @wraps(method)
    def as_result(*arguments: Any, **named: Any) -> Result:
        try:
            value = method(*arguments, **named)
            value = asyncio.run(value) if inspect.iscoroutine(value) else value
        except (ToolError, UsageError):
            raise
        except Exception as error:
            raise ToolError(format_error(error)) from None
        return Result("Done." if value is None else value if isinstance(value, str) else repr(value))

    anywhere = not has_kernel or (anywhere and not inspect.iscoroutinefunction(method))
    made = Tool(as_result if anywhere else method, asks=asks, anywhere=anywhere, **more)
    made.check()
    return made
