"""Calls a chat's plugins. One that raises is reported and skipped, except that a guard that raises has refused."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import serving
from ..errors import DiploidError, JournalError, Refused, UsageError
from ..loop import background_loop
from ..rpc import Json
from ..tracebacks import format_error
from ..wording import one_line
from .base import Answer, Refuse, Rewrite, Run
from .commands import own_commands
from .loaded import Loaded
from .registry import Registry

if TYPE_CHECKING:
    from ..chat.chat import Chat
    from ..chat.commands.table import Command
    from ..journal.turn import Turn

_ENDED = ("completed", "failed", "denied", "stopped")
_VERDICTS = {"before_turn": (Answer, Run, Rewrite, Refuse)}


class Verdict(NamedTuple):
    """Each with the name of the plugin that gave it. A message that is answered may be rewritten too."""

    answer: tuple[str, Answer | Run] | None = None  # the first
    rewrite: tuple[str, str] | None = None  # the last


class Plugins:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.registry = Registry(chat)
        self._unheard: list[str] = []

    def refresh(self) -> None:
        """Load what is wanted and drop what is not, so that an edit of the settings counts at once."""
        registry = self.registry
        if not (wanted := registry.wanted()) and not registry.loaded and not registry.failed:
            return
        for name in {*registry.loaded, *registry.failed} - wanted.keys():
            self.replace(name, None)
        for name in list(registry.lacking(wanted)):
            try:
                self.replace(name, registry.build(name, wanted[name]))
            except DiploidError as error:
                registry.failed[name] = registry.attempt(wanted[name]), str(error)
        for plugin in registry.loaded.values():  # for their tools, which use the state with no hook called
            self.take_up(plugin)
        self._watch()

    def replace(self, name: str, new: Loaded | None) -> None:
        if old := self.registry.loaded.get(name):
            self.tell("on_shutdown", only=old)
        self.registry.put(name, new)
        self._watch()
        self._chat.boards.changed()

    def has(self, hook: str) -> bool:
        return bool(self.registry.callers.get(hook))

    def commands(self) -> "dict[str, Command]":
        return own_commands(self._chat)

    def end_turn(self, turn: "Turn") -> None:
        if self.registry.loaded:
            list(self.ask("after_turn", turn=turn))
            self.save(to_disk=True)

    def take_notices(self) -> list[str]:
        notices, self._unheard = self._unheard, []
        return notices

    def ask(self, hook: str, only: Loaded | None = None, /, **given: Any) -> Iterator[tuple[Loaded, Any]]:
        """Each plugin's answer, where it has one."""
        for plugin, caller in self.registry.callers.get(hook, ()):
            if only in (None, plugin):
                try:
                    if (answer := self._call(plugin, caller, given)) is not None:
                        yield plugin, answer
                except (Exception, SystemExit) as error:
                    self._report(plugin, hook, error)

    def tell(self, hook: str, only: Loaded | None = None, **given: Any) -> None:
        if self.has(hook):
            list(self.ask(hook, only, **given))
            self.save(to_disk=True)

    async def guard(self, hook: str, unheeded: tuple[type, ...] = (), /, **given: Any) -> Verdict:
        """Raises Refused. All guards are heard, so that one's answer cannot get round another's refusal."""
        if hook in ("before_turn", "before_work"):
            self.registry.require_guards()
        answer = rewrite = None
        try:
            for plugin, caller in self.registry.callers.get(hook, ()):
                verdict = await self._verdict(hook, plugin, caller, given)
                if isinstance(verdict, Refuse):
                    raise Refused(self._chat.masker().text(f"{plugin.name} refuses: {verdict.reason}"))
                if verdict is None or isinstance(verdict, unheeded):
                    continue
                if isinstance(verdict, Rewrite):
                    given["message"], rewrite = verdict.text, (plugin.name, verdict.text)
                else:
                    answer = answer or (plugin.name, verdict)
        finally:
            if self.has(hook) and not self._chat.running:  # else the turn's end saves it
                self.save(to_disk=True)
        return Verdict(answer, rewrite)

    def take_up(self, plugin: Loaded) -> None:
        plugin.take_up(self._chat.journal.state.session.plugins.get(plugin.name))

    def save(self, *, to_disk: bool = False) -> None:
        """Journal what has changed in any plugin's state."""
        chat, masker = self._chat, None
        for plugin in self.registry.loaded.values():
            try:
                changed, gone = plugin.changes()
            except UsageError as error:
                self.notice(f"{error} Its last change is undone.")
                continue
            if changed or gone:
                masker, session = masker or chat.masker(), chat.journal.state.session
                event = {"type": "plugin", "session": session.number, "name": plugin.name}
                turn = {"turn": chat.running.turn.number} if chat.running else {}
                chat.journal.append({**event, **turn, "changed": masker.value(changed), "gone": gone})
                plugin.saved_as(session.plugins[plugin.name])
        if masker and to_disk:
            with suppress(JournalError):  # the next prompt reports it
                chat.journal.write()

    def notice(self, text: str) -> None:
        running = self._chat.running
        if running and running.turn.stop_reason is None:
            background_loop().call_soon_threadsafe(self._show, text)
        else:
            self._show(text)

    def close(self) -> None:
        for name in list(self.registry.loaded):
            self.tell("on_shutdown", only=self.registry.loaded[name])
            self.registry.put(name, None)

    def _show(self, text: str) -> None:
        text, running = self._chat.masker().data(str(text)), self._chat.running
        if running and running.turn.stop_reason is None:
            running.notice(text)
        elif running:
            running.turn.remarks.append(text)
        else:
            self._unheard = [*self._unheard[-20:], text]

    def _call(self, plugin: Loaded, caller: Any, given: Json) -> Any:
        self.take_up(plugin)
        return caller.function(
            **{name: given[name] for name in (*caller.argnames, *caller.kwargnames) if name in given}
        )

    async def _verdict(self, hook: str, plugin: Loaded, caller: Any, given: Json) -> Any:
        try:
            if (verdict := self._call(plugin, caller, given)) is not None and inspect.isawaitable(verdict):
                with serving.working_for(self._chat):
                    verdict = await verdict
            if verdict is not None and not isinstance(verdict, allowed := _VERDICTS.get(hook, (Refuse,))):
                names = ", ".join(kind.__name__ for kind in allowed)
                raise TypeError(f"it must return {names} or None, not {type(verdict).__name__}")
        except (Exception, SystemExit) as error:
            advice = f"Mend it and /plugin reload {plugin.name}, or /plugin disable {plugin.name}."
            raise Refused(f"{self._describe(plugin, hook, error)} A guard that fails refuses. {advice}") from None
        return verdict

    def _describe(self, plugin: Loaded, hook: str, error: BaseException) -> str:
        plugin.problem = self._chat.masker().data(format_error(error))
        return f"{plugin.name}.{hook} failed: {one_line(plugin.problem.splitlines()[-1], 300).rstrip('.')}."

    def _report(self, plugin: Loaded, hook: str, error: BaseException) -> None:
        known = plugin.problem
        words = self._describe(plugin, hook, error)
        if plugin.problem != known:
            self.notice(f"{words} It is skipped; /state {plugin.name} has the traceback.")

    def _watch(self) -> None:
        chat = self._chat
        if self._note not in chat.journal.watchers:
            chat.journal.watchers.append(self._note)
        if self.has("on_memory") and self._remembered not in chat.memory.watchers:
            chat.memory.watchers.append(self._remembered)

    def _remembered(self, change: str, id: str) -> None:
        background_loop().call_soon_threadsafe(lambda: self.tell("on_memory", change=change, id=id))

    def _note(self, event: Json) -> None:
        running = self._chat.running
        turn = running.turn if running and running.turn.number == event.get("turn") else None
        match event["type"]:
            case "text" | "thought" if turn:
                list(self.ask("on_stream", text=event["text"], kind=event["type"]))
            case "tool" if turn and event.get("status") in _ENDED:
                list(self.ask("after_tool", call=turn.calls[event["id"]]))
                self.save()  # the tool may be a plugin's
            case "session" | "resume":
                self.tell("on_session", number=event["session"])
                self._chat.boards.changed()
            case "choice":
                name = event["key"].split()[0] if event["key"].startswith(("model ", "mode ")) else event["key"]
                self.tell("on_choice", name=name, value=event["value"])
            case "plugin":
                self._chat.boards.changed()
