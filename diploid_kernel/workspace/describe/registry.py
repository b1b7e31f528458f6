"""Which describer serves which class."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from ...masking import current_masker
from ...rpc import Json

LIMIT = 3800  # bytes


@dataclass
class Description:
    text: str
    images: list[Json] = field(default_factory=list)


Describer = Callable[[Any], str | Description]
D = TypeVar("D", bound=Describer)
T = TypeVar("T")

_describers: dict[type | str, Describer] = {}

_SHAPED = dict.fromkeys(
    (
        *("pandas.DataFrame", "pandas.Series", "pandas.Index", "polars.DataFrame", "polars.Series"),
        *("pyarrow.Table", "pyarrow.RecordBatch", "numpy.ndarray", "torch.Tensor", "xarray.DataArray"),
    ),
    True,
)
_SIZED = (list, tuple, dict, set, frozenset, str, bytes)


def describer(*classes: type | str) -> Callable[[D], D]:
    """Register a function that gets an object and returns text about it, for `@name` and `inspect`.

    Name a class as "package.Class" to avoid importing it. Subclasses are covered; the nearest class wins.
    """

    def add(function: D) -> D:
        _describers.update(dict.fromkeys(classes, function))
        return function

    return add


def for_class(table: Mapping[Any, T], value: Any) -> Iterator[T]:
    """The entries for a value's class and its bases, nearest first, keyed by class or by "package.Class"."""
    for cls in type(value).__mro__:
        for key in (cls, *_names(str(cls.__module__), cls.__name__)):
            if key in table:
                yield table[key]


def class_name(cls: type) -> str:
    return _names(str(cls.__module__), cls.__name__)[1]


@lru_cache(maxsize=1024)
def _names(module: str, name: str) -> tuple[str, str]:
    """In full, and as it is imported."""
    package = module.partition(".")[0]
    return f"{module}.{name}", name if package in ("builtins", "__main__") else f"{package}.{name}"


def summary(value: Any) -> str:
    """Type and shape, which never runs code of the object's own that could be slow or tell its content."""
    name = class_name(type(value))
    if type(value) in _SIZED:
        return f"{name} of length {len(value):,}"
    with suppress(Exception):
        if any(for_class(_SHAPED, value)):
            return f"{name} of shape {tuple(value.shape)}"
    return "class" if inspect.isclass(value) else name


def describe(value: Any) -> Description:
    body: str | Description = ""
    for function in for_class(_describers, value):
        try:
            body = function(value)
            break
        except Exception as error:
            body = f"(It cannot be described: {type(error).__name__}.)"
    body = body if isinstance(body, Description) else Description(str(body))
    return Description(bounded(f"{summary(value)}\n{body.text}".rstrip()), body.images)


def bounded(text: str) -> str:
    encoded = current_masker().data(text[: 4 * LIMIT]).encode(errors="replace")
    return encoded[:LIMIT].decode(errors="ignore") + "\n[… the rest is cut …]" * (len(encoded) > LIMIT)


def short(text: str, limit: int) -> str:
    """Masked before it is cut, since half a secret is no longer recognised."""
    text = current_masker().data(text[: limit + 500]) if len(text) > limit else text
    return (text if len(text) <= limit else text[: limit - 1] + "…").replace("\n", "\\n")
