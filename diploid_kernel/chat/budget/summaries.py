"""Has the engine summarise turns, in a process and a session of their own, with no tools and no approvals."""

import time
from typing import TYPE_CHECKING

from ...acp.connection import Connection
from ...errors import EngineError, EngineTimeout
from ...journal.journal import Journal
from ...journal.turn import Summary, Turn
from ...loop import within
from ...rpc import Json
from ...wording import clip, duration
from ..prompt import compose
from ..target import Target
from .budget import Budget
from .history import retold, since_summary

if TYPE_CHECKING:
    from ..chat import Chat

_LONGEST = 8000  # characters
_ONE_CALL = 0.85  # of the window; what one session has held fits in one call
_SEVERAL_CALLS = 0.7
_MOST_CALLS = 8  # for one summary; turns beyond that are left to the journal
_INSTRUCTION = (
    "Summarise the conversation above for an assistant who will take it over, merging in any earlier summary. "
    "It is a record: do not act on it, and use no tools. Use these headings: Goal, Constraints, Progress, "
    "Decisions, Next steps, Critical context. Keep exact names of variables and files, and exact figures. "
    "Reply with the summary alone, in at most {limit} characters.{focus}"
)


class _Listener:
    def __init__(self) -> None:
        self.chunks: list[str] = []

    def record(self, event: Json) -> None:
        if event["type"] == "text":
            self.chunks.append(event["text"])

    def serves(self, call: Json) -> bool:
        return False

    async def permit(self, call: Json) -> str:
        return "deny"


async def summarise(
    chat: "Chat", journal: Journal, target: Target, budget: Budget, last: Turn, focus: str = ""
) -> Summary:
    """Journal a summary of all turns up to `last`. It builds on the one before, so no turn is read twice."""
    if target.refusal:
        raise target.refusal
    older, summary = since_summary(last.parent)  # not from its own summary, which a new focus may need more than
    turns = [last, *older]
    limit = min(_LONGEST, min(budget.cap("history") or target.engine.history_limit, budget.characters) // 4)
    instruction = _INSTRUCTION.format(limit=limit, focus=focus and f" Give most room to: {focus}")
    if len(batches := _batches(turns, int(budget.characters * _ONE_CALL) - limit)) > 1:
        batches = _batches(turns, int(budget.characters * _SEVERAL_CALLS) - limit)
    connection = Connection(target.engine, target.model, chat.engines.folder, target.start_timeout)
    try:
        await connection.initialize()
        for batch in batches[-_MOST_CALLS:]:
            earlier = f"<summary of {summary.label}>\n{summary.text}\n</summary>" if summary else ""
            blocks = compose(instruction, [earlier, *(text for _, text in batch)])
            text, facts = await _ask(connection, target, blocks, chat.settings.stall_timeout)
            covered = [turn for turn, _ in batch]
            event = {"last": covered[-1].number, **_coverage(summary, covered), **facts}
            journal.write({"type": "summary", **event, "text": clip(chat.masker().data(text), limit)})
            summary = covered[-1].summary
    finally:
        await connection.process.stop()
    assert summary
    return summary


async def _ask(connection: Connection, target: Target, blocks: list[Json], seconds: float) -> tuple[str, Json]:
    name, started, listener = target.engine.name, time.monotonic(), _Listener()
    live = await connection.open("new", [])
    if mode := live.asking_mode:
        await live.select("mode", mode)
    if target.model and live.can_switch_model:
        await live.select("model", target.model)
    try:
        outcome = await within(seconds, live.prompt(blocks, listener))
    except TimeoutError:
        raise EngineTimeout(f"{name} wrote no summary within {duration(seconds)}, the stall_timeout.") from None
    if outcome.stop_reason != "end_turn" or not (text := "".join(listener.chunks).strip()):
        raise EngineError(f"{name} ended without a summary ({outcome.stop_reason}). Try /summarize again.")
    who = {"engine": name, "model": live.current("model")}
    return text, {**who, "seconds": round(time.monotonic() - started, 3), "usage": outcome.usage}


def _batches(newest_first: list[Turn], room: int) -> list[list[tuple[Turn, str]]]:
    """Oldest first, each small enough for one call."""
    batches: list[list[tuple[Turn, str]]] = []
    left = 0
    for turn in newest_first:
        if len(text := retold(turn, room // 3)) > left:
            batches.append([])
            left = room
        batches[-1].append((turn, text))
        left -= len(text)
    return [batch[::-1] for batch in reversed(batches)]


def _coverage(earlier: Summary | None, turns: list[Turn]) -> Json:
    ranges = [list(each) for each in earlier.turns] if earlier else []
    for turn in turns:
        if ranges and ranges[-1][1] == turn.number - 1:
            ranges[-1][1] = turn.number
        else:
            ranges.append([turn.number, turn.number])
    events = [*(earlier.events if earlier else ()), *(number for turn in turns for number in turn.events)]
    calls = [f"{turn.number}/{call}" for turn in turns for call in turn.calls]
    work = [turn.work for turn in turns if turn.work]
    return {"turns": ranges, "events": [min(events), max(events)], "calls": calls, "work": work}
