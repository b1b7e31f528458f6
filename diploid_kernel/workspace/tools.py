"""The tools that every workspace offers. Their docstrings are what the agent reads."""

import inspect as inspection
import re
from typing import TYPE_CHECKING, Any

from ..errors import suggest
from ..tools.tool import Result, Tool, ToolError
from .describe import describe
from .names import Names

if TYPE_CHECKING:
    from .workspace import Workspace

_NAME = re.compile(r"[^\W\d]\w*(\.[^\W\d_]\w*)*")
_MOST_LISTED = 200


def workspace_tools(workspace: "Workspace") -> list[Tool]:
    def run_python(code: str) -> Any:
        """Run Python in the user's live session, where their variables are, once they approve.

        You get what it prints, the value of its last line, any figure as an image, and any error.
        The user sees all of that too. Variables that you set stay. Top-level await works.
        """
        return workspace.execute(code)

    def run_python_title(code: str) -> str:
        names = Names.of(workspace.parse(code))
        existing = {name for name in names.rebinds | names.changes if workspace.holds(name)}
        existing -= {name for name in existing if inspection.ismodule(workspace.namespace[name])}
        effects = {"rebinds": names.rebinds & existing, "changes": (names.changes - names.rebinds) & existing}
        said = [f"{verb} {', '.join(sorted(found))}" for verb, found in effects.items() if found]
        return f"Run Python ({'; '.join(said)})" if said else "Run Python"

    def inspect(name: str) -> Result:
        """Describe one variable: a table's columns and sample rows, a function's source, a figure as an image.

        Give a name such as `df` or `model.coef_`, never an expression. It needs no approval.
        """
        name = name.strip().removeprefix("@")
        description = describe(_look_up(workspace, name))
        return Result(description.text, description.images, reads=[f"variable {name}"])

    def list_variables(containing: str = "") -> Result:
        """List the names, types and shapes of the user's variables, or of those whose name contains some text."""
        return Result(workspace.listing(_MOST_LISTED, containing) or "There are no such variables.")

    return [
        Tool(run_python, "execute", asks=True, title=run_python_title),
        Tool(inspect, "read", title=lambda name: f"Inspect {name}"),
        Tool(list_variables, "read", title=lambda containing="": "List variables", anywhere=True),
    ]


def _look_up(workspace: "Workspace", name: str) -> Any:
    """Only what is stored: a property would run code that nobody approved."""
    if not _NAME.fullmatch(name):
        raise ToolError("inspect takes a variable's name, not an expression. Use run_python for that.")
    first, *attributes = name.split(".")
    if first not in workspace.namespace:
        nearest = suggest(first, workspace.variables(), otherwise="See list_variables.")
        raise ToolError(f"There is no variable {first}. {nearest}")
    value = workspace.namespace[first]
    for attribute in attributes:
        missing = object()
        value = inspection.getattr_static(value, attribute, missing)
        if value is missing or (hasattr(type(value), "__get__") and not inspection.isfunction(value)):
            raise ToolError(f"{name} is not a stored attribute. Use run_python to compute it.")
    return value
