"""A tool is a Python function; its type hints are its schema."""

import inspect
import re
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..rpc import Json
from ..schemas import explain, portable

if TYPE_CHECKING:
    from pydantic import BaseModel

SERVER_NAME = "diploid"
PRIVATE = "[Private to you and the user]"  # by which we know such a result when an agent repeats it to us


class ToolError(Exception):
    """The call cannot be made. The agent is told why, and the turn goes on."""


@dataclass
class Result:
    text: str
    images: list[Json] = field(default_factory=list)  # each {"mime": …, "data": base64}
    outputs: list[Json] = field(default_factory=list)  # MIME bundles for the user, in order
    failed: bool = False
    stopped: bool = False
    reads: list[str] = field(default_factory=list)  # what a recording then depends on, as `Evidence` labels it
    check: str | None = None
    shown: str = ""  # stands for the text in the journal, in outputs and in recordings
    memories: list[Json] = field(default_factory=list)  # those that it used, each {"id": …, "text": …}

    @classmethod
    def private(cls, text: str, shown: str, memories: list[Json] | None = None) -> "Result":
        return cls(f"{PRIVATE}\n{text}", shown=shown, memories=memories or [])

    def for_mcp(self) -> Json:
        pictures = [{"type": "image", "mimeType": image["mime"], "data": image["data"]} for image in self.images]
        return {"content": [{"type": "text", "text": self.text}, *pictures], "isError": self.failed}


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    kind: str = "other"  # one of ACP's; a "read" tool needs no approval and returns its own Result
    asks: bool = False
    each_time: bool = False  # there is no Always allow for it
    title: Callable[..., str] | None = None  # gets the call's arguments
    anywhere: bool = False  # it touches none of the user's objects, and returns its own Result
    diff: Callable[..., str] | None = None  # gets the call's arguments, and says what the call would change

    @property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", ""))

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        found = inspect.signature(self.function).parameters
        return {name: p for name, p in found.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}

    @cached_property
    def definition(self) -> Json:
        schema = self._model.model_json_schema()
        return {
            "name": self.name,
            "description": inspect.getdoc(self.function) or self.name.replace("_", " "),
            "inputSchema": {key: value for key, value in schema.items() if key != "title"},
            "annotations": {"readOnlyHint": self.kind == "read"},
            "_meta": {"anthropic/alwaysLoad": True},  # or Claude hides it behind a search
        }

    def check(self) -> None:
        """Raise now what would otherwise break the whole tool list."""
        if not callable(self.function) or not re.fullmatch(r"[A-Za-z_]\w{0,49}", self.name, re.A):
            raise UsageError("A tool must be a function with a name of up to 50 ASCII letters, digits or _.")
        try:
            self.definition  # noqa: B018
        except Exception as error:
            cause = str(error).partition("\n")[0].partition(". Set ")[0]
            advice = "The agent passes JSON: use hints such as str, int, list, Literal or a dataclass."
            raise UsageError(f"{self.name} cannot be a tool: {cause}. {advice}") from None

    def validate(self, arguments: Json) -> dict[str, Any]:
        from pydantic import ValidationError

        try:
            valid = self._model.model_validate(arguments)
        except ValidationError as error:
            raise ToolError(f"Wrong arguments for {self.name}: {explain(error)}") from None
        return {name: getattr(valid, f"field_{name}") for name in self.parameters if name in arguments}

    def call(self, arguments: dict[str, Any]) -> Any:
        named = dict(arguments)
        by_position = [named.pop(p.name, p.default) for p in self.parameters.values() if p.kind is p.POSITIONAL_ONLY]
        return self.function(*by_position, **named)

    @cached_property
    def _model(self) -> "type[BaseModel]":
        from pydantic import ConfigDict, Field, create_model

        hints = typing.get_type_hints(self.function, include_extras=True)
        # Aliases, because pydantic keeps names such as `schema` and `_x` for itself.
        fields: dict[str, Any] = {
            f"field_{name}": (
                portable(hints.get(name, Any)),
                Field(alias=name) if p.default is p.empty else Field(p.default, alias=name),
            )
            for name, p in self.parameters.items()
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
