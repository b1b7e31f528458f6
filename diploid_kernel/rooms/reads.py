"""The variables and files that a room's functions read, as inputs of a round."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePath
from types import CodeType
from typing import Any

from ..workspace.digests import global_names
from ..workspace.evidence import Evidence
from .functions import bound_to, unwrapped

_MOST_ITEMS = 100  # a longer list is data, and no list of files


class Reads:
    """Call it on the caller's thread."""

    def __init__(self, functions: Iterable[Callable[..., Any]], evidence: Evidence) -> None:
        self._functions, self._evidence = list(functions), evidence
        self._variables: list[str] = []
        self._texts: list[str | PurePath] = []
        self._stamps: dict[str, tuple[int, int]] = {}

    def note(self) -> None:
        namespace = self._evidence.namespace
        names = {name for function in self._functions for name in _variables(function, namespace)}
        self._variables = [f"variable {name}" for name in sorted(names)]
        for function in self._functions:
            homes = (namespace, getattr(unwrapped(function), "__globals__", None))
            self._texts += _texts(function, homes, {})
        self._stamps = self._evidence.files_named_by(self._texts)
        self._evidence.note([*self._variables, *self._stamps])

    def forget_their_own(self) -> None:
        """What they have changed themselves, such as a log of their calls, is not as it was in any replay."""
        evidence, stamps = self._evidence, self._evidence.files_named_by(self._texts)
        noted = (label for label in self._variables if label in evidence.inputs)
        changed = [label for label in noted if evidence.now(label) != evidence.inputs[label]]
        for label in (*changed, *(label for label, stamp in self._stamps.items() if stamp != stamps.get(label))):
            if not any(Path(label.partition(" ")[2]).name in code for code, _ in evidence.steps):  # an agent's too
                evidence.inputs.pop(label, None)


def _variables(function: Any, namespace: dict[str, Any]) -> set[str]:
    """Those that it names, those that hold what is bound to it, and for an imported one itself or its module."""
    inner, held = unwrapped(function), [*bound_to(function)]
    held += [function] * (function is not inner)  # a decorator reads variables too
    read: set[str] = set()
    if getattr(inner, "__globals__", None) is namespace:
        read = global_names(inner.__code__) & namespace.keys()
    else:
        held += [inner, sys.modules.get(getattr(inner, "__module__", ""))]
    ids = {id(each) for each in held if not isinstance(each, str | int | float | None)}
    return read | {name for name, value in namespace.copy().items() if id(value) in ids and not name.startswith("_")}


def _texts(value: Any, homes: tuple[object, ...], seen: dict[int, Any]) -> Iterator[str | PurePath]:
    """What may name a file, in a function and in those that it uses. `homes` are the globals of the user's code."""
    if id(value) in seen:
        return
    seen[id(value)] = value
    parts: Iterable[Any] = ()
    if isinstance(value, str | PurePath):
        yield value
    elif isinstance(value, CodeType):
        parts = value.co_consts
    elif type(value) in (list, tuple, dict) and len(value) <= _MOST_ITEMS:
        parts = [*value.values()] if type(value) is dict else value
    elif inspect.isfunction(value) and any(value.__globals__ is home for home in homes):
        read = sorted(global_names(value.__code__) & value.__globals__.keys())
        parts = (value.__code__, unwrapped(value), *bound_to(value), *(value.__globals__[name] for name in read))
    elif isinstance(value, partial) or inspect.ismethod(value) or inspect.getattr_static(value, "__wrapped__", None):
        parts = (unwrapped(value), *bound_to(value))
    elif any(getattr(sys.modules.get(type(value).__module__), "__dict__", 0) is home for home in homes):
        parts = (*getattr(value, "__dict__", {}).values(), *vars(type(value)).values())
    for part in parts:
        yield from _texts(part, homes, seen)
