"""Commands that choose who answers."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from ...acp.engine import presets, resolve
from ...acp.fields import mapping, string
from ...acp.session import EngineSession
from ...builtin.starter.extra import INSTALL, missing_extra
from ...errors import EngineError, EngineNotFound, UsageError, suggest
from ..report import Action, Picker, Report, Table, Verbatim
from ..target import Target
from .table import Call, Completer, command

if TYPE_CHECKING:
    from ..chat import Chat


async def attach(call: Call, target: Target | None = None) -> EngineSession:
    chat = call.chat
    target = target or chat.target()
    try:
        return (await chat.engines.attach(target, chat.journal, call.audience.tell)).live
    except EngineError as error:
        await chat.engines.failed(target.engine, error)
        raise


def _engine_names(chat: "Chat") -> Iterable[str]:
    return {**presets(), **chat.settings.engines}


def _offered(category: str) -> Completer:
    def complete(chat: "Chat") -> Iterable[str]:
        sessions = [live for each in chat.engines.connections.values() for live in each.sessions.values()]
        return [v for live in sessions if category in live.selectors for v in live.selectors[category].choices]

    return complete


def pickers(chat: "Chat") -> list[Picker]:
    """For the engine, and for its model and mode once it runs."""
    current = chat.target().engine
    installed = {name: name for name in _engine_names(chat) if resolve(name, chat.settings.engines).program}
    own = chat.settings.engine or ""
    if own and own.lower() not in installed:  # a command line
        installed[own] = resolve(own, chat.settings.engines).name
    keys = {resolve(value, chat.settings.engines).key: value for value in installed}
    value = keys.get(current.key, current.name)
    masked = chat.masker().text
    options = {each: name for each, name in (installed | {value: current.name}).items() if masked(each) == each}
    found = [Picker("Engine", "/engine", masked(value), options or {masked(value): current.name})]
    if running := chat.engines.running(current, chat.journal.state.session):
        for category, selector in running.live.selectors.items():
            names = {value: name or value for value, name in selector.choices.items()}
            found.append(Picker(category.title(), f"/{category}", selector.current, names))
    return sorted(found, key=lambda picker: ("Engine", "Model", "Mode").index(picker.label))


@command("engines")
async def engines(call: Call) -> Report:
    """List the engines, and how to install those that are missing"""
    call.chat.forget_default_engine()
    current = call.chat.target().engine
    known = {name: resolve(name, call.chat.settings.engines) for name in _engine_names(call.chat)}
    rows = []
    for name, engine in (known | {current.name: current}).items():
        state = "built in" if engine.builtin else "installed" if engine.program else "not installed"
        how = engine.login if engine.builtin else "" if engine.program else engine.install
        state = "needs its ACP adapter" if engine.lacks_adapter else state
        if name == "starter" and missing_extra():
            state, how = "needs the local extra", f"{INSTALL} in a clone"
        rows.append(("●" if name == current.name else "", name, state, how))
    return Report(Table(rows, ("", "Engine", "State", "To use it")), "Switch with /engine NAME, or any command line.")


@command("engine", "[NAME or COMMAND]", waits=True, complete=_engine_names, rerun="choice")
async def engine(call: Call) -> Report:
    """Show or switch the engine; the new one is given the conversation so far"""
    chat = call.chat
    if call.argument:
        chosen = chat.target(call.argument).engine
        if not chosen.program and not call.is_rerun:
            raise EngineNotFound(chosen.install_advice)
        chat.choose("engine", call.argument)
        await chat.engines.stop(*chat.engines.connections.keys() - {chosen.key})
    return Report(f"The engine is {chat.target().engine.name}.")


@command("models", waits=True, rerun="shown")
async def models(call: Call) -> Report:
    """List the engine's models"""
    return await _list(call, "model")


@command("model", "[NAME]", waits=True, complete=_offered("model"), rerun="choice")
async def model(call: Call) -> Report:
    """Show or switch the model, keeping the conversation"""
    return await _switch(call, "model")


@command("mode", "[NAME]", waits=True, complete=_offered("mode"), rerun="choice")
async def mode(call: Call) -> Report:
    """Show or switch the engine's mode, which decides when it asks"""
    return await _switch(call, "mode")


@command("login", "[METHOD]", waits=True, rerun="shown")
async def login(call: Call) -> Report:
    """Log in to the engine's provider"""
    target = call.chat.target()
    connection = await call.chat.engines.connect(target, call.audience.tell)
    name, elsewhere = target.engine.name, connection.traits.login
    methods = {string(method.get("id")): method for method in connection.auth_methods}
    if not methods:
        return Report(f"To log in to {name}, {elsewhere}." if elsewhere else f"{name} offers no way to log in.")
    if not call.argument and len(methods) > 1:
        rows = [(key, string(m.get("name")), string(m.get("description"))) for key, m in methods.items()]
        advice = "Choose one with /login METHOD" + (f", or {elsewhere}." if elsewhere else ".")
        actions = [[Action("Log in", f"/login {key}")] for key in methods]
        return Report(Table(rows, ("Method", "Name", "Description"), actions), advice)
    if not (method := methods.get(call.argument or next(iter(methods)))):
        raise UsageError(f"{name} has no login method {call.argument}. {suggest(call.argument, methods)}")
    if method.get("type") == "terminal":
        variables = [f"{key}={shlex.quote(str(value))}" for key, value in mapping(method.get("env")).items()]
        words = [*target.engine.argv(target.model), *map(str, method.get("args") or [])]
        await call.chat.engines.stop(target.engine.key)
        return Report("Run this in a terminal, then ask again:", Verbatim(" ".join([*variables, shlex.join(words)])))
    call.audience.tell({"type": "status", "text": f"waiting for you to log in to {name}"})
    await connection.request("authenticate", {"methodId": method["id"]})
    return Report(f"Logged in to {name}.")


@command("restart")
async def restart(call: Call) -> Report:
    """End the engine; the next prompt starts it again and the conversation goes on"""
    if call.chat.running:
        call.chat.running.stop()
    async with call.chat.exclusive:
        await call.chat.engines.stop_all()
    call.chat.forget_default_engine()
    return Report("The engine has stopped. The next prompt starts it again.")


async def _switch(call: Call, category: str) -> Report:
    if call.is_rerun:
        return _without_engine(call, category)
    if not call.argument:
        return await _list(call, category)
    engine = call.chat.target().engine
    live = await _attach_despite_choice(call)
    if category == "model" and not live.can_switch_model:
        call.chat.choose(category, call.argument, engine)
        return Report(
            f"{engine.name} cannot switch models in place. The next prompt starts a new session of it "
            f"with DIPLOID_MODEL={call.argument}, and gives it the conversation so far."
        )
    if category not in live.selectors:
        raise UsageError(f"{engine.name} has no {category}s.")
    value = await live.select(category, call.argument)
    call.chat.choose(category, value, engine)
    return Report(f"The {category} is {value}.")


def _without_engine(call: Call, category: str) -> Report:
    """The name is checked against the engine's list when it next starts."""
    if call.argument:
        call.chat.choose(category, call.argument, call.chat.target().engine)
    return Report(f"The {category} is {getattr(call.chat.target(), category) or 'the default'}.")


async def _list(call: Call, category: str) -> Report:
    live = await _attach_despite_choice(call)
    name = live.connection.engine.name
    if not (selector := live.selectors.get(category)):
        return Report(f"{name} lists no {category}s.")
    rows = [("●" if value == selector.current else "", value, label) for value, label in selector.choices.items()]
    actions = [[] if mark else [Action("Use", f"/{category} {value}")] for mark, value, _ in rows]
    table = Table(rows, ("", category.title(), "Name"), actions)
    return Report(table, f"Switch with /{category} NAME.", refresh=f"/{category}")


async def _attach_despite_choice(call: Call) -> EngineSession:
    """A model or mode that the engine does not have must not block the commands that correct it."""
    try:
        return await attach(call)
    except UsageError:
        return await attach(call, replace(call.chat.target(), model=None, mode=None))
