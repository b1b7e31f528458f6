"""Which plugins a chat has: those that its settings and its commands name, loaded and registered with pluggy."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from ..chat.commands.table import COMMANDS
from ..errors import DiploidError, JournalError, Refused, SettingsError, UsageError, suggest
from ..rpc import Json
from ..tracebacks import format_error
from ..wording import one_line
from .finding import found, is_plugin, name_of
from .hooks import GUARDS, Hooks
from .loaded import Loaded

if TYPE_CHECKING:
    from pluggy import HookImpl, PluginManager

    from ..chat.chat import Chat

CHOICE = "plugin "
HOOKS = [name for name in vars(Hooks) if not name.startswith("_")]


class Registry:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.loaded: dict[str, Loaded] = {}
        self.failed: dict[str, tuple[object, str]] = {}  # name → what was tried, and why it did not load
        self._given: dict[str, tuple[type, object]] = {}  # each with what the user's name then stood for
        self.callers: dict[str, list[tuple[Loaded, HookImpl]]] = {}  # by hook, in the order enabled

    def wanted(self) -> dict[str, Json]:
        """By name: its `source`, its `options`, and whether it is known to be a `guard`."""
        chat = self._chat
        named: Json = {}
        for source, options in chat.settings.plugins.items():
            is_ours = source.startswith("diploid_kernel.")  # a bridge may replace one
            if (other := named.get(name := name_of(source))) and not is_ours:
                raise SettingsError(f"The plugins {other['source']} and {source} are both named {name}. Rename one.")
            named[name] = {"source": source, "options": options}
        for key, choice in chat.journal.state.choices.items():
            if key.startswith(CHOICE):
                named[key.removeprefix(CHOICE)] = chat.mind.chosen_here.get(key, choice["value"])
        wanted = {name: entry for name, entry in named.items() if entry}
        for name, entry in wanted.items():  # it may be a guard, and so cannot be skipped
            if not (isinstance(entry, dict) and isinstance(entry.get("source"), str) and "options" in entry):
                raise JournalError(
                    f"The plugin {name} is damaged in {chat.journal.file.path}. Mend or delete its line."
                )
        return wanted

    def lacking(self, wanted: dict[str, Json]) -> Iterator[str]:
        """A load that has failed is tried again only when there is something new to try."""
        for name, entry in wanted.items():
            old = self.loaded.get(name)
            is_loaded = old and (old.source, old.options) == (entry["source"], entry["options"])
            if not is_loaded and self.failed.get(name, (None,))[0] != self.attempt(entry):
                yield name

    def attempt(self, entry: Json) -> object:
        return entry, id(self.namespace.get(entry["source"]))

    @property
    def namespace(self) -> dict[str, Any]:
        """The user's names, and the classes that were given, unless a plugin of that name has been defined since."""
        names = dict(self._chat.workspace.namespace) if self._chat.workspace else {}
        for name, (given, hidden) in self._given.items():
            if names.get(name) is hidden or not is_plugin(names.get(name)):
                names[name] = given
        return names

    def give(self, name: str, plugin: type) -> None:
        self._given[name] = plugin, self._chat.workspace.namespace.get(name) if self._chat.workspace else None

    def require_guards(self) -> None:
        for name, (_, problem) in self.failed.items():
            if name not in self.loaded and self.wanted().get(name, {}).get("guard", True):
                advice = f"Mend it, or /plugin disable {name}."
                raise Refused(f"{name} may guard this chat, and is not running. {problem}\n{advice}")

    def build(self, name: str, entry: Json, *, afresh: bool = False) -> Loaded:
        """On any thread. It changes nothing, so whatever goes wrong, the old code goes on."""
        try:
            with found(entry["source"], self.namespace, self._chat.folder, afresh=afresh) as plugin:
                new = Loaded(name, plugin, entry, self._chat)
                self._check(new)
        except DiploidError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"{name} cannot be loaded.\n{self._chat.masker().data(format_error(error))}") from None
        return new

    def put(self, name: str, new: Loaded | None) -> None:
        toolbox = self._chat.toolbox
        for tool in self.loaded[name].tools if name in self.loaded else ():
            toolbox.tools.pop(tool.name, None)
        self.failed.pop(name, None)
        if new:
            self.loaded[name] = new
            toolbox.tools.update({tool.name: tool for tool in new.tools})
        else:
            self.loaded.pop(name, None)
        manager = _manager(*self.loaded.values())
        self.callers = {
            hook: [(self.loaded[each.plugin_name], each) for each in getattr(manager.hook, hook).get_hookimpls()]
            for hook in HOOKS
        }

    def _check(self, new: Loaded) -> None:
        from pluggy import PluginValidationError

        own = {*new.commands, *(tool.name for tool in new.tools)}
        for method in (name for name in dir(new.instance) if name.startswith(("on_", "before_", "after_"))):
            if method not in (*HOOKS, *own) and callable(getattr(type(new.instance), method, None)):
                raise UsageError(f"{new.name}.{method} is no hook. {suggest(method, HOOKS)}")
        try:
            _manager(new)
        except PluginValidationError as error:
            raise UsageError(f"{new.name} cannot be loaded. {one_line(str(error), 600)}") from None
        others = [each for name, each in self.loaded.items() if name != new.name]
        replaced = {tool.name for tool in self.loaded[new.name].tools} if new.name in self.loaded else set()
        commands = {*COMMANDS, *(name for each in others for name in each.commands)} & new.commands.keys()
        tools = ({*self._chat.toolbox.tools, *self._chat.toolbox.own} - replaced) & {tool.name for tool in new.tools}
        if taken := ", ".join([*(f"/{name}" for name in commands), *tools]):
            raise UsageError(f"{new.name} cannot have {taken}: the name is taken. Rename the method.")


def _manager(*plugins: Loaded) -> "PluginManager":
    manager = _manager_class()("diploid")
    manager.add_hookspecs(Hooks)
    for plugin in plugins:
        manager.register(plugin.instance, plugin.name)
    return manager


@cache
def _manager_class() -> "type[PluginManager]":
    import inspect

    import pluggy

    class ByName(pluggy.PluginManager):
        """A method's name makes it a hook, so that a plugin needs no import and no decorator."""

        def parse_hookspec_opts(self, module_or_class: Any, name: str) -> Any:
            return {"firstresult": False, "historic": False} if name in HOOKS else None

        def parse_hookimpl_opts(self, plugin: Any, name: str) -> Any:
            method = getattr(plugin, name, None) if name in HOOKS else None
            if inspect.iscoroutinefunction(method) and name not in GUARDS:
                raise pluggy.PluginValidationError(plugin, f"{name} cannot be async: only the before_ hooks can.")
            return {} if callable(method) else None

    return ByName
