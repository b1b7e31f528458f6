"""The user's functions in a room. A replay does not call them, so its recording must know what they were."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from ..masking import current_masker
from ..replay.store import short_digest
from ..workspace.digests import digest

_SIMPLE = str | int | float


def is_yes(result: Any) -> bool:
    """Only True, also NumPy's."""
    return result is True or (getattr(result, "dtype", None) == "bool" and result.shape == () and bool(result))


def name_of(function: Any) -> str:
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)


def fingerprint(function: Any) -> str:
    """Its source, and the numbers and texts that are bound to it."""
    inner = unwrapped(function)
    try:
        source = inspect.getsource(inner).strip()
    except (OSError, TypeError):
        source = _compiled(inner.__code__) if inspect.isfunction(inner) else name_of(function)
    simple = [each for each in bound_to(function) if isinstance(each, _SIMPLE)]
    return short_digest(source, *current_masker().value(simple))


def bindings(function: Any) -> str:
    """All else that is bound to it. Taken once, when the room gets it, since it may keep a log or a count there."""
    others = [each for each in bound_to(function) if each is not None and not isinstance(each, _SIMPLE)]
    return short_digest(*map(digest, others)) if others else ""


def unwrapped(function: Any) -> Any:
    """The plain function at the heart of a partial, a method, an object or a decorated one."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return unwrapped(function.func)
    if inspect.ismethod(function):
        return unwrapped(function.__func__)
    return function if inspect.isroutine(function) else type(function).__call__


def bound_to(function: Any) -> Iterator[Any]:
    """Its arguments, defaults and closure, and the object that it belongs to."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        yield from (*function.args, *function.keywords.values(), *bound_to(function.func))
    elif inspect.ismethod(function):
        yield from (function.__self__, *bound_to(function.__func__))
    elif inspect.isfunction(function):
        yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is still empty
                yield cell.cell_contents
    elif not inspect.ismodule(owner := getattr(function, "__self__", function)):
        yield owner


def _compiled(code: CodeType) -> str:
    """For one that has no source, as at Python's own prompt."""
    constants = [_compiled(each) if isinstance(each, CodeType) else digest(each) for each in code.co_consts]
    return short_digest(code.co_code.hex(), code.co_names, constants)
