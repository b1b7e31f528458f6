"""Turns and reports as Markdown that is safe to trust, and that reads well without us."""

import json
import re
from collections.abc import Callable, Iterator

from ..chat.report import Block, Markdown, Report, Table
from ..journal.act import Speech
from ..journal.parts import Image, Passage, Plan, ToolCall
from ..journal.turn import Turn
from ..rpc import Json
from ..wording import clip
from .escape import entities, fenced, literal, printable, safe_blocks
from .plain import call_line, footer, plan_lines
from .speech import caption, is_aside, line

DETAIL_LIMIT = 4000
DIFF_LIMIT = 20_000
_CARD = "margin:0 0 .8em;padding-left:.7em;border-left:2px solid #8884"
_DIFF_COLOURS = {"+": "#2ea04333", "-": "#f8514933"}
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # not SVG, which can hold scripts
_BASE64 = re.compile(r"[A-Za-z0-9+/=\n]+")


def turn_blocks(turn: Turn, *, thoughts: bool, text: bool = True) -> Iterator[str | Json]:
    """Blocks of Markdown, between any two of which the reply may be cut, and MIME bundles."""
    asides: list[str] = []  # those that come together share a line
    for part in (*turn.parts, None):
        if isinstance(part, Speech) and part.act and is_aside(part.act):
            asides += [line(part.act)] * text
            continue
        if asides:
            yield quiet(" · ".join(asides))
            asides.clear()
        match part:
            case Passage(kind="text") if text:
                yield from safe_blocks(part.text)
            case Passage(kind="thought") if thoughts:
                is_live = turn.stop_reason is None
                yield _details("Thoughts", safe_blocks(part.text), is_open=is_live)
            case Passage(kind="notice" | "attached" | "retry"):
                yield quiet(part.text)
            case Speech() if text:
                yield f"**{literal(part.sender)}** {quiet(caption(part))}"
                yield from safe_blocks(part.text) if part.text != turn.prompt.strip() else ()  # which the cell shows
            case ToolCall() if part.code or part.outputs:
                yield from _kernel_call(part)
            case ToolCall():
                yield _call(part)
            case Plan() if part.steps:
                yield "  \n".join(map(literal, plan_lines(part)))
            case Image():
                bundle = {part.mime: part.data, "text/plain": f"[{part.mime[:40]}]"}
                yield bundle if _picture(bundle) else flattened(bundle)


def quiet(text: str) -> str:
    return f'<small style="opacity:.7">{literal(text)}</small>'


def flattened(bundle: Json) -> str:
    """An output as Markdown, in the richest form that is safe whoever made it."""
    if mime := _picture(bundle):
        return f"![image](data:{mime};base64,{''.join(bundle[mime].split())})"
    return fenced(str(bundle.get("text/plain", "")), "text")


def _picture(bundle: Json) -> str | None:
    return next((mime for mime in PICTURES if _BASE64.fullmatch(str(bundle.get(mime, "")))), None)


def transcript(turns: list[Turn]) -> str:
    blocks = []
    for turn in turns:
        blocks += [f"## Turn {turn.number}", fenced(turn.asked, "text")]
        blocks += [b if isinstance(b, str) else flattened(b) for b in turn_blocks(turn, thoughts=True)]
        blocks.append(quiet(footer(turn)))
    return "\n\n".join(blocks)


def report_markdown(report: Report) -> str:
    return "\n\n".join(map(_report_block, report.blocks))


def _report_block(block: Block) -> str:
    if isinstance(block, Markdown):
        return "\n\n".join(safe_blocks(block.text))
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


def is_undecided(call: ToolCall) -> bool:
    """A question may be showing its code or diff, so its own card stays folded."""
    return call.status in ("pending", "in_progress") and not call.approval and not call.ran


def _kernel_call(call: ToolCall) -> Iterator[str | Json]:
    body = [fenced(call.code, "python")] if call.code else _inputs(call)
    rich = list(call.outputs)
    while rich and rich[0].keys() == {"text/plain"}:
        body.append(flattened(rich.pop(0)))
    if call.output and not call.outputs and call.status == "failed":
        body.append(fenced(call.output, "text"))
    yield _details(call_line(call), body, is_open=not is_undecided(call))
    yield from (flattened(bundle) if bundle.keys() == {"text/plain"} else bundle for bundle in rich)


def _inputs(call: ToolCall) -> list[str]:
    is_told_by_title = call.ours and call.kind == "read"
    if not call.input or is_told_by_title:
        return []
    return [fenced(detail_text(call.input), "json")]


def detail_text(given: object) -> str:
    """A recording holds it as this text, since a browser that saves the notebook may rewrite numbers in JSON."""
    text = given if isinstance(given, str) else json.dumps(given, indent=2, ensure_ascii=False)
    return clip(text, DETAIL_LIMIT - 100) if len(text) > DETAIL_LIMIT else text


def _call(call: ToolCall) -> str:
    body = [_diff(clip(call.diff, DIFF_LIMIT))] if call.diff else _inputs(call)
    if call.output:
        body.append(fenced(detail_text(call.output), "text"))
    return _details(call_line(call), body, is_open=bool(call.diff) and not is_undecided(call))


def _diff(diff: str) -> str:
    """As HTML, since JupyterLab does not colour a `diff` fence."""
    return f"<pre>{coloured_diff(printable(diff).rstrip(), entities)}</pre>".replace("\n", "&#10;")


def coloured_diff(diff: str, escape: Callable[[str], str]) -> str:
    names = 2 * diff.startswith("--- ")  # lines that are no changes
    lines = ((at >= names and _DIFF_COLOURS.get(line[:1]), escape(line)) for at, line in enumerate(diff.split("\n")))
    return "\n".join(f'<span style="background:{colour}">{line}</span>' if colour else line for colour, line in lines)


def _details(summary: str, body: list[str], *, is_open: bool) -> str:
    opening = f'<details{" open" * is_open} style="{_CARD}"><summary>{literal(summary)}</summary>'
    return "\n\n".join((opening, *body, "</details>"))
