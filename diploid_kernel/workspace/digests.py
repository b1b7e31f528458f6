"""A digest of an object's whole content, the same in every process and on every machine with the same libraries."""

import copyreg
import inspect
import re
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from xxhash import xxh3_64

from .contents import CONTENTS, Opaque
from .describe import describe
from .describe.objects import LAZY, class_source
from .describe.registry import class_name, for_class

VAGUE = "~"  # starts a digest that covers only the object's description

_PLAIN = frozenset((type(None), bool, int, float, complex, str, bytes, range, slice, type(...)))
_INSTALLED = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_MOST_OBJECTS = 5_000_000
ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}")


def digest(value: Any, visited: set[int] | None = None) -> str:
    """`visited` gets the ids of the objects that the value holds."""
    digester = _Digester()
    try:
        found = digester.of(value)
        if visited is not None:
            visited.update(digester.done)
        return found
    except Exception:
        return VAGUE + text_digest(ADDRESS.sub("", describe(value).text))


def text_digest(text: str) -> str:
    return xxh3_64(text.encode(errors="backslashreplace")).hexdigest()


def file_digest(path: Path) -> str:
    hasher = xxh3_64()
    try:
        if path.is_dir():
            return text_digest(repr(sorted(entry.name for entry in path.iterdir() if entry.name[0] != ".")))
        if not path.is_file():
            return "missing"
        with path.open("rb") as file:
            while block := file.read(2**20):
                hasher.update(block)
    except OSError:
        return "unreadable"
    return hasher.hexdigest()


class _Digester:
    def __init__(self) -> None:
        self.done: dict[int, tuple[Any, str]] = {}  # keeps each object, so that its id is not used again

    def of(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return text_digest(hex(value) if type(value) is int else repr(value))
        if type(value) is memoryview:
            return xxh3_64(value).hexdigest()
        if id(value) not in self.done:
            if len(self.done) > _MOST_OBJECTS:
                raise Opaque
            self.done[id(value)] = value, "itself"
            parts = ",".join(map(self.of, self._parts(value)))
            self.done[id(value)] = value, text_digest(f"{class_name(type(value))}({parts})")
        return self.done[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        cls = type(value)
        if any(for_class(LAZY, value)):
            raise Opaque  # its plan is not its data
        if contents := next(for_class(CONTENTS, value), None):
            yield from contents(value)
        elif cls in (list, tuple):
            yield from [repr(value)] if set(map(type, value)) <= _PLAIN else value
        elif cls is dict:
            yield from (list(value), list(value.values()))
        elif isinstance(value, set | frozenset):
            yield sorted(map(self.of, value))
        elif cls is types.FunctionType:
            yield from _function_parts(value)
        elif inspect.isclass(value):
            yield from _class_parts(value)
        elif cls is types.ModuleType:
            yield from (value.__name__, _is_users(value.__name__) and file_digest(Path(value.__file__ or "")))
        else:
            reduce: Callable[[Any], Any] = copyreg.dispatch_table.get(cls) or (lambda each: each.__reduce_ex__(4))
            reduced = reduce(value)
            for part in [reduced] if isinstance(reduced, str) else reduced:
                yield list(part) if isinstance(part, Iterator) else part


def _function_parts(function: Any) -> Iterator[Any]:
    yield function.__qualname__
    if not _is_users(function.__module__):
        yield getattr(function, "__wrapped__", None)
        return
    with suppress(OSError):  # none for a generated one, such as a dataclass's
        yield inspect.getsource(function).strip()
    yield from (function.__defaults__, function.__kwdefaults__)
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    yield {
        name: function.__globals__[name]
        for name in sorted(global_names(function.__code__) & function.__globals__.keys())
    }


def global_names(code: types.CodeType) -> set[str]:
    inner = (global_names(constant) for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*inner)


def _class_parts(cls: type) -> Iterator[Any]:
    yield class_name(cls)
    if _is_users(cls.__module__):
        yield from (class_source(cls).strip(), cls.__bases__)
        members = {name: member for name, member in vars(cls).items() if not name.startswith("_")}
        yield {name: each for name, each in members.items() if type(each) in _PLAIN or inspect.isfunction(each)}


def _is_users(module: str | None) -> bool:
    """Whether code is the user's own, which can change from one run to the next."""
    path = getattr(sys.modules.get(module or ""), "__file__", None)
    return module == "__main__" or bool(path and not path.startswith(_INSTALLED) and "-packages" not in path)
