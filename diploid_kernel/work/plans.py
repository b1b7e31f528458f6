"""A plan's steps: as the user wrote them, or as a model drafts them."""

import inspect
import re
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from ..errors import UsageError, suggest

MOST_STEPS = 50
DRAFTING = (
    "Break this goal into at most 12 steps, and do none of them. Each goes to an assistant who knows only its `task` "
    "and the results of the steps that it comes `after`, so make each self-contained. A `name` is one short word.\n\n"
)

_STEP = re.compile(
    r"(?:[-*]\s+|\d+[.)]\s+)?(?P<name>[\w-]+)(?:\s+\(?after\s+(?P<after>[\w, -]+?)\)?)?\s*:\s+(?P<task>\S.*)",
    re.I | re.S,
)


@dataclass
class Step:
    name: str
    task: str
    after: list[str] = field(default_factory=list)


def written(text: str) -> list[Step] | None:
    """One `name [after a, b]: task` to a line, or between semicolons. None if it is a goal in plain words."""
    text = inspect.cleandoc(text)
    pieces = [piece.strip() for piece in re.split(r"\n(?=\S)" if "\n" in text else ";", text) if piece.strip()]
    matches = [_STEP.fullmatch(piece) for piece in pieces]
    if len(pieces) < 2 or sum(map(bool, matches)) < 2:
        return None
    if not all(matches):
        line = pieces[matches.index(None)]
        raise UsageError(f"{line[:60]!r} is no step. Write each as `name: task` or `name after a, b: task`.")
    return [Step(m["name"], m["task"], re.findall(r"[\w-]+", m["after"] or "")) for m in matches if m]


def in_order(steps: list[Step]) -> list[Step]:
    by_name = {step.name.lower(): step for step in steps}
    if not 0 < len(steps) <= MOST_STEPS or len(by_name) < len(steps):
        raise UsageError(f"A plan has 1 to {MOST_STEPS} steps, each with a name of its own.")
    for step in steps:
        step.after = [name.lower() for name in step.after if name.lower() != "and" or "and" in by_name]
        if unknown := next((name for name in step.after if name not in by_name), None):
            raise UsageError(f"{step.name} comes after {unknown}, which is no step. {suggest(unknown, by_name)}")
    try:
        order = TopologicalSorter({name: step.after for name, step in by_name.items()}).static_order()
        return [by_name[name] for name in order]
    except CycleError as error:
        raise UsageError(f"These steps wait for each other: {' → '.join(error.args[1])}.") from None
