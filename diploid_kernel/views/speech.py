"""The words for a room's acts, which every view shares."""

from collections.abc import Iterable

from ..chat.report import Block, Markdown, Report
from ..journal.act import MEDIATOR, Act, Speech

_DEEDS = {
    "request": "asks {to}",
    "reply": "answers #{about}",
    "approve": "approves #{about}",
    "reject": "rejects #{about}",
    "join": "joins as {role}",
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
    words = words.format(to=", ".join(act.to), about=act.about, role=act.role)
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
    facts = (deed(speech.act), f"#{speech.act.number}", speech.by) if speech.act else (speech.by,)
    return " · ".join(filter(None, facts))


def trace_report(acts: Iterable[Act]) -> Report:
    blocks: list[Block] = []
    for act in acts:
        blocks += [line(act), Markdown(act.text)] if act.text and not is_aside(act) else [line(act)]
    return Report(*blocks)


def _judges(names: tuple[str, ...], quorum: int) -> str:
    return " or ".join(names) if quorum == 1 else f"{quorum} votes of {', '.join(names)}"
