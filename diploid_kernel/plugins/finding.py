"""Finds a plugin's class: in the namespace, built in, at an entry point, in a module or in a file."""

import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import UsageError, suggest
from ..textfiles import typed_path
from .base import COMMAND, TOOL, Plugin
from .hooks import Hooks

ENTRY_POINTS = "diploid_kernel.plugins"
BUILT_IN = {
    name: f"{__package__}.builtin.{name}"
    for name in ("auto_continue", "budget", "reflexes", "self_state", "working_memory")
}


def installed() -> dict[str, str]:
    return {each.name: each.value for each in entry_points(group=ENTRY_POINTS)} | BUILT_IN


def name_of(source: str) -> str:
    place, inner = _split(source)
    return inner or (Path(place).stem if place.lower().endswith(".py") else place)


def is_plugin(thing: object) -> bool:
    if not isinstance(thing, type) or thing is Plugin:
        return False
    marked = (
        getattr(each, mark, False)
        for each in vars(thing).values()
        if inspect.isfunction(each)
        for mark in (TOOL, COMMAND)
    )
    hooks = (name for name in vars(Hooks) if "_" in name.strip("_") or name == "prompt")
    return issubclass(thing, Plugin) or any(marked) or any(callable(getattr(thing, name, None)) for name in hooks)


@contextmanager
def found(source: str, namespace: Mapping[str, Any], folder: Path, *, afresh: bool) -> Iterator[type]:
    """A file is always read afresh. If reading or the block fails, the old modules are back in place."""
    defined = None if source in BUILT_IN else namespace.get(source)
    address = _address(defined) if afresh and isinstance(defined, type) else BUILT_IN.get(source)
    if isinstance(defined, type) and not address:
        yield _checked(defined, source)
        return
    place, inner = _split(address or installed().get(source, source))
    is_file = place.lower().endswith(".py")
    package = f"diploid_plugin_{Path(place).stem}" if is_file else place.partition(".")[0]
    with _importing(package, afresh=afresh or is_file):
        module = _run_file(package, typed_path(folder, place)) if is_file else _import(place, namespace)
        yield _checked(reduce(getattr, inner.split("."), module), source) if inner else _only_plugin(module, source)


def _address(plugin: type) -> str | None:
    """Where a class can be imported from, unless a cell or a function has made it."""
    module = sys.modules.get(plugin.__module__)
    is_imported = plugin.__module__ != "__main__" and getattr(module, "__spec__", None)
    return f"{plugin.__module__}:{plugin.__name__}" if is_imported and hasattr(module, plugin.__qualname__) else None


def _split(source: str) -> tuple[str, str]:
    place, _, inner = source.rpartition(":")
    return (place, inner) if place and all(map(str.isidentifier, inner.split("."))) else (source, "")


@contextmanager
def _importing(package: str, *, afresh: bool) -> Iterator[None]:
    def members() -> dict[str, ModuleType]:
        return {name: module for name, module in sys.modules.copy().items() if name.partition(".")[0] == package}

    def is_compiled() -> bool:  # such a module cannot be loaded twice
        return not all(str(getattr(each, "__file__", None) or ".py").endswith(".py") for each in members().values())

    def unload() -> None:
        for name in members():
            spec = getattr(sys.modules.pop(name), "__spec__", None)
            with suppress(OSError):  # bytecode is told from its source only by the second and the size
                os.unlink((spec and spec.cached) or "")

    old = members()
    is_kept = package in (*sys.stdlib_module_names, "__main__", "diploid_kernel") or bool(old and not afresh)
    if not is_kept:
        if is_compiled():
            raise UsageError(f"{package} has compiled modules, so it cannot be read again. Restart the kernel.")
        unload()
    importlib.invalidate_caches()
    try:
        yield
    except BaseException:
        if not is_kept and (old or not is_compiled()):
            unload()
            sys.modules.update(old)
        raise


def _import(name: str, namespace: Mapping[str, Any]) -> ModuleType:
    try:
        if all(map(str.isidentifier, name.split("."))):
            return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
    known = [*installed(), *(each for each, value in dict(namespace).items() if is_plugin(value))]
    raise UsageError(f"There is no class, module or plugin {name}. {suggest(name, known)}")


def _run_file(name: str, path: Path) -> ModuleType:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _checked(thing: Any, source: str) -> type:
    if isinstance(thing, ModuleType):
        return _only_plugin(thing, source)
    if not is_plugin(thing):
        raise UsageError(f"{source} is no plugin: it is not a class with a hook, a tool or a command.")
    plugin: type = thing
    return plugin


def _only_plugin(module: ModuleType, source: str) -> type:
    package = module.__name__
    classes = {
        each for each in vars(module).values() if is_plugin(each) and f"{each.__module__}.".startswith(f"{package}.")
    }
    if len(classes) != 1:
        names = ", ".join(sorted(each.__name__ for each in classes)) or "none"
        raise UsageError(f"{source} must define one plugin class, and has {names}. Name it as {source}:CLASS.")
    only: type = classes.pop()
    return only
