"""Plain text: for terminals, and for the words that every view shares."""

from ..chat.report import Block, Report, Table
from ..journal.parts import Plan, ToolCall
from ..journal.turn import Turn
from ..rpc import Json
from ..wording import duration, money, one_line
from .escape import printable

_SILENCE = 5
_CALL_MARKS = {"completed": "✓", "failed": "✗", "denied": "⊘", "stopped": "–", "unfinished": "–"}
_STEP_MARKS = {"completed": "☑", "in_progress": "▸"}
_ENDINGS = {
    "end_turn": "",
    "cancelled": "stopped",
    "error": "failed",
    "timeout": "timed out",
    "refusal": "refused",
}


def call_line(call: ToolCall) -> str:
    line = f"{_CALL_MARKS.get(call.status, '⋯')} {one_line(call.label, 120)}"
    note = call.approval or ("unfinished" if call.status == "unfinished" else "")
    return f"{line} · {note}" if note else line


def plan_lines(plan: Plan) -> list[str]:
    return [f"{_STEP_MARKS.get(step['status'], '☐')} {step['text']}" for step in plan.steps]


def status_line(status: Json, elapsed: float, silence: float) -> str:
    """What shows below a running turn."""
    text = status.get("text") or ("still working" if silence >= _SILENCE else "working")
    if total := status.get("total"):
        share = min(max(status.get("done", 0) / total, 0), 1)
        bar = ("█" * round(share * 20)).ljust(20, "░")
        return f"{text} {bar} {share:.0%} of {total / 1e6:,.0f} MB"
    if silence < _SILENCE:
        return f"{text}…"
    return f"{text}, {duration(elapsed // 60 * 60) if elapsed >= 60 else f'{elapsed // 5 * 5:.0f}s'}"


def footer(turn: Turn) -> str:
    if turn.replayed:
        return " · ".join(
            filter(None, (*(turn.remarks[:1] or ["replay stopped"]), turn.engine, turn.model, *turn.remarks[1:]))
        )
    usage, reason = turn.usage, turn.stop_reason or ""
    tokens = (f"{n:,} {way}" for n, way in ((usage.input_tokens, "in"), (usage.output_tokens, "out")) if n)
    facts = (
        _ENDINGS.get(reason, reason.replace("_", " ")),
        "/continue goes on" if turn.unfinished and turn.sent else "",
        "not sent" if not turn.sent else "" if turn.parts else "no reply",
        turn.engine,
        turn.model,
        duration(turn.seconds),
        (counted := ", ".join(tokens)) and f"tokens {counted}",
        usage.context_size and f"context {(usage.context_used or 0) / usage.context_size:.0%}",
        usage.cost and money(usage.cost, usage.currency),
        f"turn {turn.number}",
        *turn.remarks,
    )
    return " · ".join(str(fact) for fact in facts if fact)


def report_text(report: Report) -> str:
    return printable("\n\n".join(map(_block, report.blocks)))


def _block(block: Block) -> str:
    if not isinstance(block, Table):
        return block if isinstance(block, str) else block.text
    rows = [[" ".join(cell.split()) for cell in row] for row in (block.header, *block.rows) if row]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
