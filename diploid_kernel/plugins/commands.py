"""/plugin, /state, and the commands that plugins bring."""

import inspect
import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ..acp.engine import split_command
from ..chat.commands.table import Call, Command, command
from ..chat.report import Action, Block, Markdown, Report, Table, Verbatim
from ..chat.runner import Runner
from ..errors import DiploidError, UsageError, suggest
from ..rpc import Json
from ..tracebacks import format_error
from ..wording import one_line
from ..workspace.awaiting import wait_for
from .finding import BUILT_IN, installed, is_plugin, name_of
from .loaded import Loaded
from .registry import CHOICE

if TYPE_CHECKING:
    from ..chat.chat import Chat

_USAGE = "Use /plugin list, enable NAME [OPTION=VALUE…], disable NAME or reload NAME."


@command(
    "plugin",
    "[list | enable NAME [OPTION=VALUE…] | disable NAME | reload NAME]",
    waits=True,
    complete=lambda chat: ("list", "enable", "disable", "reload"),
    rerun="choice",
)
async def plugin(call: Call) -> Report:
    """List the plugins, or switch one: a class in a cell, a module, a file, or one that is installed"""
    chat, wanted = call.chat, call.chat.plugins.registry.wanted()
    match split_command(call.argument) if call.argument else []:
        case [] | ["list"]:
            return _listing(chat)
        case ["enable", source, *pairs] if all("=" in pair for pair in pairs):
            old = wanted.get(name_of(source), {})
            source = old.get("source", source) if source == name_of(source) else source
            options = old.get("options", {}) | dict(pair.split("=", 1) for pair in pairs)
            return await enable(call, source, {key: value for key, value in options.items() if value != ""})
        case ["disable", name]:
            if name_of(name) in wanted or not call.is_rerun:
                _named(wanted, name)
            chat.choose(CHOICE + name_of(name), False)
            chat.plugins.refresh()
            return Report(f"{name} is disabled. Its state is kept.")
        case ["reload", name]:
            entry = _named(wanted, name)
            await enable(call, entry["source"], entry["options"], afresh=True)
            return Report(f"{name} runs its new code, with the state that it had.")
    raise UsageError(_USAGE)


async def enable_when_free(call: Call, source: str, options: Json) -> Report:
    try:
        json.dumps(options)
    except (TypeError, ValueError):
        raise UsageError("A plugin's options are kept with the chat, so they must be JSON values.") from None
    async with call.chat.its_turn(call.audience):
        return await enable(call, source, options)


async def enable(call: Call, source: str, options: Json, *, afresh: bool = False) -> Report:
    chat, name, entry = call.chat, name_of(source), {"source": source, "options": options}
    build = partial(chat.plugins.registry.build, name, entry, afresh=afresh)
    try:
        new = await Runner(chat, call.audience, chat.masker).do(build, anywhere=source in BUILT_IN)
    except DiploidError as error:
        if name in chat.plugins.registry.loaded:
            raise UsageError(f"{error}\nIts old code goes on running.") from None
        raise
    if afresh and is_plugin(chat.plugins.registry.namespace.get(source)):  # the name may still stand for the old class
        chat.plugins.registry.give(source, type(new.instance))
    chat.plugins.replace(name, new)
    chat.choose(CHOICE + name, entry | {"guard": new.is_guard})
    brings = [*(f"/{each}" for each in new.commands), *(tool.name for tool in new.tools)]
    return Report(f"{name} is enabled{', with ' * bool(brings)}{', '.join(brings)}.")


@command(
    "state",
    "[PLUGIN [EVENT [ARGS]]]",
    complete=lambda chat: chat.plugins.registry.loaded,
    rerun="once",
    only_looks=lambda argument: len(argument.split()) < 2,
)
async def state(call: Call) -> Report:
    """Show a plugin's state as it changes, or send it an event: its own, `set KEY VALUE` or `clear`"""
    chat, (name, event, argument, *_) = call.chat, [*call.argument.split(None, 2), "", "", ""]
    if not event:
        if name:
            _named(chat.plugins.registry.loaded, name)
        return chat.boards.keep_up(partial(_states, chat, name))
    found = _named(chat.plugins.registry.loaded, name)
    handler = getattr(found.instance, "on_event", lambda: None)
    given = {"event": event, "argument": argument}
    wanted = {key: given[key] for key in inspect.signature(handler).parameters if key in given}
    return await _change(call, found, lambda: handler(**wanted) or _usual_event(found, event, argument))


def own_commands(chat: "Chat") -> dict[str, Command]:
    def adapt(found: Loaded, method: Any) -> Command:
        takes_text = bool(inspect.signature(method).parameters)

        async def run(call: Call) -> Report:
            return await _change(call, found, lambda: method(*[call.argument] * takes_text))

        summary = (inspect.getdoc(method) or f"From {found.name}").partition("\n")[0]
        return Command(method.__name__, "[TEXT]" * takes_text, summary, run, rerun="once")

    plugins = chat.plugins.registry.loaded.values()
    return {name: adapt(found, method) for found in plugins for name, method in found.commands.items()}


def board(chat: "Chat", found: Loaded) -> list[Block]:
    """By its own view, else as a table."""
    chat.plugins.take_up(found)
    masker = chat.masker()
    if view := next((view for _, view in chat.plugins.ask("view", found)), None):
        return [Markdown(masker.data(str(view)))]
    values = chat.journal.state.session.plugins.get(found.name, {})
    rows = [(key, one_line(masker.data(_plain(value)), 500)) for key, value in (found.initial | values).items()]
    return [Table(rows) if rows else "It keeps no state."]


def _states(chat: "Chat", name: str) -> Report:
    blocks: list[Block] = []
    for found in chat.plugins.registry.loaded.values():
        if name in ("", found.name):
            blocks += ["" if name else f"{found.name}:", *board(chat, found), found.problem and Verbatim(found.problem)]
    return Report(*blocks or [f"{name or 'No plugin'} is {'not ' * bool(name)}enabled."], is_final=False)


async def _change(call: Call, found: Loaded, act: Any) -> Report:
    """The plugin's code runs where the user's does."""
    chat = call.chat

    def attempt() -> Any:
        try:
            return wait_for(value) if inspect.isawaitable(value := act()) else value
        except DiploidError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"{found.name} failed.\n{chat.masker().data(format_error(error))}") from None

    chat.plugins.take_up(found)
    try:
        is_ours = found.name in BUILT_IN
        answer = await Runner(chat, call.audience, chat.masker).do(attempt, anywhere=is_ours)
    finally:
        chat.plugins.save(to_disk=True)
    return Report(
        Markdown(chat.masker().data("Done." if answer is None else str(answer))), *chat.plugins.take_notices()
    )


def _usual_event(found: Loaded, event: str, argument: str) -> str:
    match event, argument.split(None, 1):
        case "clear", []:
            found.instance.state = json.loads(json.dumps(found.initial))
        case "set", [key, text]:
            try:
                found.instance.state[key] = json.loads(text)
            except ValueError:
                found.instance.state[key] = text
        case _:
            raise UsageError(
                f"{found.name} has no event {event} with these arguments. Any has `set KEY VALUE` and `clear`."
            )
    return "Done."


def _listing(chat: "Chat") -> Report:
    chat.plugins.refresh()
    registry, rows, actions = chat.plugins.registry, [], []
    defined: Iterable[str] = (
        name for name, value in registry.namespace.items() if name[:1] != "_" and is_plugin(value)
    )
    for name in dict.fromkeys([*registry.wanted(), *defined, *installed()]):
        found = registry.loaded.get(name)
        problem = registry.failed.get(name, (None, found.problem if found else ""))[1]
        standing = "on" if found else "not running" if problem else "off"
        options = " ".join(f"{key}={value}" for key, value in found.options.items()) if found else ""
        about = problem.splitlines()[-1] if problem else found.about if found else "built in" * (name in BUILT_IN)
        rows.append((name, standing, one_line(about), chat.masker().data(options)))
        verbs = ("Enable",) if standing == "off" else ("Reload", "Disable")
        actions.append([Action(verb, f"/plugin {verb.lower()} {name}") for verb in verbs])
    return Report(Table(rows, ("Plugin", "State", "About", "Options"), actions), refresh="/plugin")


def _named(plugins: Mapping[str, Any], name: str) -> Any:
    if name_of(name) not in plugins:
        raise UsageError(f"No plugin {name} is enabled. {suggest(name, plugins, otherwise='See /plugin list.')}")
    return plugins[name_of(name)]


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
