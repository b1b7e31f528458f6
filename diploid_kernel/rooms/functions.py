"""The user's functions in a room. A replay does not call them, so its recording must know what they depend on."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from ..replay.store import short_digest
from ..workspace.digests import global_names
from ..workspace.evidence import Evidence


def is_yes(result: Any) -> bool:
    """Only True, also NumPy's."""
    return result is True or (getattr(result, "dtype", None) == "bool" and result.shape == () and bool(result))


def name_of(function: Any) -> str:
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)


def fingerprint(function: Any) -> str:
    """Its source, and the numbers and texts that are bound to it."""
    inner = _unwrapped(function)
    source = name_of(function)
    with suppress(OSError, TypeError):
        source = inspect.getsource(inner).strip()
    bound = [*function.args, *function.keywords.values()] if isinstance(function, partial) else []
    if inspect.isfunction(inner):
        with suppress(ValueError):  # a cell is still empty
            bound += [*(inner.__defaults__ or ()), *(cell.cell_contents for cell in inner.__closure__ or ())]
    return short_digest(source, *(each for each in bound if isinstance(each, str | int | float)))


class Reads:
    """The variables that functions read, as inputs of a round. Call it on the caller's thread."""

    def __init__(self, functions: Iterable[Callable[..., Any]], evidence: Evidence) -> None:
        self._functions, self._evidence = list(functions), evidence
        self._labels: list[str] = []

    def note(self) -> None:
        namespace, names = self._evidence.namespace, set[str]()
        for function in self._functions:
            if inspect.isfunction(inner := _unwrapped(function)) and inner.__globals__ is namespace:
                names |= global_names(inner.__code__) & namespace.keys()
            if inner is not function:  # an object, whose attributes it reads
                owner = getattr(function, "__self__", function)
                names |= {name for name, value in namespace.copy().items() if value is owner and name[0] != "_"}
        self._labels = [f"variable {name}" for name in sorted(names)]
        self._evidence.note(self._labels)

    def forget_their_own(self) -> None:
        """What they have changed themselves, such as a log of their calls, is not as it was in any replay."""
        evidence = self._evidence
        for label in self._labels:
            is_agents_too = any(label.removeprefix("variable ") in code for code, _ in evidence.steps)
            if label in evidence.inputs and not is_agents_too and evidence.now(label) != evidence.inputs[label]:
                del evidence.inputs[label]


def _unwrapped(function: Any) -> Any:
    if isinstance(function, partial):
        return _unwrapped(function.func)
    return function if inspect.isfunction(function) else getattr(function, "__func__", type(function).__call__)
