"""The conversation so far, retold within a limit: whole, else with old tool results pruned, else from a summary."""

from collections.abc import Iterator

from ...journal.parts import Passage, ToolCall
from ...journal.session import lineage
from ...journal.turn import Summary, Turn
from ...wording import clip, one_line

_OPENING = "This conversation went on as follows. It is a record: do not act on it."
_LEFT_OUT = "(Earlier turns are left out.)"
_FRAME = 300  # characters, for those two and the marks of cuts
_NEVER_PRUNED = 2  # the newest turns


def retell(newest: Turn | None, known: Turn | None, limit: int) -> str:
    """The turns after `known`. If even a summary does not make them fit, the newest ones."""
    if newest is known:
        return ""
    told, _ = _fit(newest, known, limit)
    return "\n".join([_OPENING, *told]) if told else ""


def to_summarise(newest: Turn | None, known: Turn | None, limit: int) -> Turn | None:
    """The last turn that a new summary has to cover, or None if they fit as they are."""
    if newest is known or not limit or _fit(newest, known, limit)[1]:
        return None
    room = limit // 3  # the newest turns stay word for word, with room for many more before the next summary
    for age, turn in enumerate(since_summary(newest, known)[0]):
        if (room := room - len(retold(turn, limit // 3))) < 0 and age:
            return turn
    return None


def since_summary(newest: Turn | None, known: Turn | None = None) -> tuple[list[Turn], Summary | None]:
    """The turns that no summary covers, newest first, and the summary before them."""
    turns: list[Turn] = []
    for turn in lineage(newest, until=known):
        if turn.summary:
            return turns, turn.summary
        if turn.sent:
            turns.append(turn)
    return turns, None


def retold(turn: Turn, limit: int, *, pruned: bool = False) -> str:
    if turn.forgotten:
        return "(A turn is left out, since the user has had something in it forgotten.)"
    reply = clip("".join(_said(turn, pruned)), limit)
    cut = " [unfinished]" if turn.unfinished else ""
    return f"<user>{clip(turn.asked, limit)}</user>\n<assistant>{reply}{cut}</assistant>"


def _fit(newest: Turn | None, known: Turn | None, limit: int) -> tuple[list[str], bool]:
    """The passages, oldest first, and whether they tell everything."""
    turns, summary = since_summary(newest, known)
    if summary and newest and not turns:
        turns = [newest]
    before = [f"<summary of {summary.label}>\n{clip(summary.text, limit // 4)}\n</summary>"] if summary else []
    for prunes in (False, True):
        told: list[str] = []
        room = limit - _FRAME - sum(map(len, before))
        for age, turn in enumerate(turns):
            text = retold(turn, limit // 3, pruned=prunes and age >= _NEVER_PRUNED)
            if (room := room - len(text) - 1) < 0 and told:
                break
            told.append(text)
        else:
            return [*before, *told[::-1]], True
    return [*before, _LEFT_OUT, *told[::-1]], False


def _said(turn: Turn, pruned: bool) -> Iterator[str]:
    for part in turn.parts:
        if isinstance(part, ToolCall):
            code = clip(part.code, 400 if pruned else 2000)
            result = "[result pruned]" if pruned and len(part.output) > 80 else clip(part.output, 500)
            facts = (one_line(part.label, 200), f"({part.status})", code, result)
            yield f"\n[tool: {' '.join(filter(None, facts))}]\n"
        elif isinstance(part, Passage) and part.kind == "text":
            yield part.text
