"""Typed results: asks for JSON that fits a type, and reads it from the reply."""

import json
import re
from typing import Any

from ..errors import UsageError
from ..schemas import explain, portable

RETRIES = 2

_FENCE = re.compile(r"```[ \t]*(\w*)[ \t]*$", re.M)
_LINE_START = re.compile(r"(?:^|: )[ \t]*(?=[\[{])", re.M)


class OutputType:
    def __init__(self, hint: Any) -> None:
        from pydantic import TypeAdapter

        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(portable(hint))
            self.schema = json.dumps(self._adapter.json_schema(), ensure_ascii=False, sort_keys=True)
        except Exception:
            advice = "Use a pydantic model, a dataclass, a TypedDict, a Literal, a scalar, or a list of them."
            raise UsageError(f"A reply cannot be read as {hint!r}. {advice}") from None

    @property
    def instruction(self) -> str:
        return f"End your reply with one ```json code block, holding a value that fits this JSON Schema:\n{self.schema}"

    def correction(self, problem: str) -> str:
        return f"Your reply could not be used: {problem}\n{self.instruction}"

    def read(self, text: str) -> Any:
        """Raises ValueError. Only the last value counts: an earlier one may be an example or a draft."""
        from pydantic import ValidationError

        candidate = _last_json(text.strip())
        try:
            try:
                return self._adapter.validate_json(candidate)
            except ValidationError as error:
                try:  # a bare word, such as one of a Literal's
                    return self._adapter.validate_json(json.dumps(candidate))
                except ValidationError:
                    raise error from None
        except ValidationError as error:
            raise ValueError(explain(error)) from None


def _last_json(text: str) -> str:
    fences = list(_FENCE.finditer(text))
    if not text or len(fences) % 2:
        raise ValueError("it is empty, or has a code block that is not closed")
    blocks = zip(fences[::2], fences[1::2], strict=True)
    if values := [text[start.end() : end.start()] for start, end in blocks if start[1].lower() in ("json", "")]:
        return values[-1].strip()
    found, end = text, 0
    for start in _LINE_START.finditer(text):
        if start.end() >= end:
            try:
                end = json.JSONDecoder().raw_decode(text, start.end())[1]
            except (ValueError, RecursionError):
                return text  # a piece from inside a broken value must not pass for the whole
            found = text[start.end() : end]
    return found
