"""The words for a room's acts, which every view shares."""

from collections.abc import Iterable
from itertools import groupby

from ..chat.report import Block, Markdown, Report, Table
from ..journal.act import MEDIATOR, Act, Speech

_DEEDS = {
    "request": "asks {to}",
    "reply": "answers #{about}",
    "approve": "approves #{about}",
    "reject": "rejects #{about}",
    "join": "joins{role}",
    "leave": "leaves",
    "interrupt": "interrupts",
    "release": "releases #{about}",
    "rejection": "turns down #{about}",
    "cancel": "cancels #{about} for {to}",
    "summary": "shortens the view of {to}",
}


def deed(act: Act) -> str:
    """It follows the sender's name."""
    words = _DEEDS.get(act.kind, "says to {to}" if act.to else "says")
    words = words.format(to=", ".join(act.to), about=act.about, role=f" as {act.role}" * (act.role != act.sender))
    if act.ruling == "held":
        return f"{words} · held for {' and '.join(_judges(hold.judges, hold.quorum) for hold in act.holds)}"
    if act.ruling == "refused":
        return f"{words} · refused: {act.reason}"
    return f"{words}: {act.reason}" if act.reason else words


def is_aside(act: Act) -> bool:
    """It is one quiet line, without its text."""
    return act.sender == MEDIATOR or act.kind in ("join", "leave", "interrupt")


def line(act: Act) -> str:
    return f"#{act.number} {act.sender} {deed(act)}"


def caption(speech: Speech) -> str:
    """It follows the speaker's name."""
    facts = (f"#{speech.act.number}", deed(speech.act), speech.by) if speech.act else (speech.by,)
    return " · ".join(filter(None, facts))


def trace_report(acts: Iterable[Act]) -> Report:
    blocks: list[Block] = []
    for are_asides, run in groupby(acts, is_aside):
        if are_asides:
            blocks.append(" · ".join(map(line, run)))
            continue
        for act in run:  # a row's label is bold
            blocks += [Table([(f"#{act.number} {act.sender}", deed(act))]), *[Markdown(act.text)] * bool(act.text)]
    return Report(*blocks)


def _judges(names: tuple[str, ...], quorum: int) -> str:
    return " or ".join(names) if quorum == 1 else f"{quorum} votes of {', '.join(names)}"
