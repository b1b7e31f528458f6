"""Turns and reports as Markdown that is safe to trust, and that reads well without us."""

import json
import re
from collections.abc import Iterator

from ..chat.report import Report, Table, Verbatim
from ..journal.turn import Image, Passage, Plan, ToolCall, Turn
from ..wording import clip
from .escape import fenced, literal, safe_blocks
from .plain import call_line, footer, plan_lines

_DETAIL_LIMIT = 4000
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # not SVG, which can hold scripts
_BASE64 = re.compile(r"[A-Za-z0-9+/=]+")


def turn_blocks(turn: Turn, *, thoughts: bool, text: bool = True) -> Iterator[str | Image]:
    """Blocks of Markdown, between any two of which the reply may be cut, and images."""
    for part in turn.parts:
        match part:
            case Passage(kind="text") if text:
                yield from safe_blocks(part.text)
            case Passage(kind="thought") if thoughts:
                is_live = turn.stop_reason is None
                yield _details("Thoughts", safe_blocks(part.text), is_open=is_live)
            case Passage(kind="notice"):
                yield quiet(part.text)
            case ToolCall():
                yield _call(part)
            case Plan() if part.steps:
                yield "  \n".join(map(literal, plan_lines(part)))
            case Image():
                is_picture = part.mime in _PICTURES and _BASE64.fullmatch(part.data)
                yield part if is_picture else quiet(f"An image that cannot be shown ({part.mime[:40]}).")


def quiet(text: str) -> str:
    return f'<small style="opacity:.7">{literal(text)}</small>'


def inline_image(image: Image) -> str:
    return f"![image](data:{image.mime};base64,{image.data})"


def transcript(turns: list[Turn]) -> str:
    blocks = []
    for turn in turns:
        blocks += [f"## Turn {turn.number}", fenced(turn.prompt, "text")]
        blocks += [b if isinstance(b, str) else inline_image(b) for b in turn_blocks(turn, thoughts=True)]
        blocks.append(quiet(footer(turn)))
    return "\n\n".join(blocks)


def report_markdown(report: Report) -> str:
    return "\n\n".join(map(_report_block, report.blocks))


def _report_block(block: str | Table | Verbatim) -> str:
    if not isinstance(block, Table):
        return literal(block) if isinstance(block, str) else fenced(block.text)
    if not block.header:
        return "  \n".join(f"**{literal(label)}:** {literal(' '.join(rest))}" for label, *rest in block.rows)
    rows = [
        map(literal, block.header),
        [":--"] * len(block.header),
        *(map(literal, row) for row in block.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _call(call: ToolCall) -> str:
    body = []
    if call.diff:
        body.append(fenced(clip(call.diff, 5 * _DETAIL_LIMIT), "diff"))
    elif call.input:
        body.append(fenced(clip(json.dumps(call.input, indent=2, ensure_ascii=False), _DETAIL_LIMIT), "json"))
    if call.output:
        body.append(fenced(clip(call.output, _DETAIL_LIMIT), "text"))
    return _details(call_line(call), body, is_open=bool(call.diff)) if body else literal(call_line(call))


def _details(summary: str, body: list[str], *, is_open: bool) -> str:
    opening = f"<details{' open' * is_open}><summary>{literal(summary)}</summary>"
    return "\n\n".join((opening, *body, "</details>"))
