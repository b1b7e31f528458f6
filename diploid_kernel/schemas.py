"""What typed replies and tools both need of pydantic."""

import operator
import sys
import types
import typing
from functools import reduce
from typing import TYPE_CHECKING, Any

from .wording import clip

if TYPE_CHECKING:
    from pydantic import ValidationError


def explain(error: "ValidationError") -> str:
    problems = (f"{'.'.join(map(str, each['loc'])) or 'value'}: {each['msg']}" for each in error.errors()[:10])
    return clip("; ".join(problems), 2000)


def portable(hint: Any, inside: tuple[Any, ...] = ()) -> Any:
    """The same type, with each `typing.TypedDict` remade, since pydantic refuses them before Python 3.12."""
    if sys.version_info >= (3, 12):
        return hint
    if hint in inside:
        return dict
    if typing.is_typeddict(hint):
        from typing_extensions import TypedDict

        fields = typing.get_type_hints(hint, include_extras=True)
        remake: Any = TypedDict
        return remake(hint.__name__, {k: portable(v, (*inside, hint)) for k, v in fields.items()}, total=hint.__total__)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    changed = tuple(portable(argument, inside) for argument in arguments)
    if all(map(operator.is_, changed, arguments)):
        return hint
    return (
        reduce(operator.or_, changed) if origin is types.UnionType else origin[changed if changed[1:] else changed[0]]
    )
