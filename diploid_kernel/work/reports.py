"""Background work as the user sees it."""

from collections.abc import Iterable

from ..chat.report import Action, Block, Markdown, Report, Table, Verbatim
from ..journal.work import Work
from ..wording import one_line
from .work import Background, standing

_MARKS = {"finished": "✓", "running": "▸", "waiting": "☐", "draft": "☐"}
_MOST_LISTED = 50


def following(work: Work, background: Background, *, with_result: bool = True) -> Report:
    """It keeps up until the work has ended."""
    journal, last = background.chat.journal, [Report()]

    def build() -> Report:
        if journal is background.chat.journal:
            last[0] = report(work, background, with_result)
        return last[0]

    return background.chat.boards.keep_up(build)


def report(work: Work, background: Background, with_result: bool) -> Report:
    blocks: list[Block] = [f"{work.id} · {standing(work, background)}"]
    if steps := background.steps(work):
        done = sum(not step.is_open for step in steps)
        blocks = [
            f"{blocks[0]} · {done} of {len(steps)} steps",
            Table([_step_row(step, background) for step in steps], ("", "Step", "State", "Task or result")),
        ]
    if work.kind == "dispatch" and work.is_open:
        blocks.append(f"To hand in its result yourself: /continue {work.id} RESULT")
    if work.result and (with_result or work.status != "finished"):
        blocks.append(Markdown(work.result) if work.kind == "task" else Verbatim(work.result))
    actions = _actions(work, background)
    evidence = work.evidence and Verbatim(work.evidence)
    return Report(
        *blocks, evidence, controls=actions, refresh=f"/subagents {work.id}" * bool(actions), is_final=not work.is_open
    )


def listing(works: Iterable[Work], background: Background, refresh: str) -> Report:
    shown = [work for work in works if not work.plan and work.kind != "continue"]
    shown = sorted(shown, key=lambda work: (not work.told, work.at), reverse=True)[:_MOST_LISTED]
    rows = [(work.id, one_line(work.text, 80), _progress(work, background)) for work in shown]
    table = Table(rows, ("Id", "What", "State"), [_actions(work, background) for work in shown])
    return Report(table if rows else "There is none.", refresh=refresh, is_final=False)


def _progress(work: Work, background: Background) -> str:
    steps = background.steps(work) if work.kind == "plan" else []
    return standing(work, background) + f" · {sum(not step.is_open for step in steps)} of {len(steps)} steps" * bool(
        steps
    )


def _step_row(step: Work, background: Background) -> tuple[str, ...]:
    mark = "✗" if step.verified is False else _MARKS.get(step.status, "✗")
    after = ", ".join(background.all[id].step for id in step.needs)
    state = f"after {after}" if after and step.status in ("waiting", "draft") else standing(step, background)
    return mark, step.step, state, one_line(step.result or step.text, 400 if step.result else 2000)


def _actions(work: Work, background: Background) -> list[Action]:
    if work.told and not work.is_open:
        return []
    is_idle = not background.live_of(work) and (work.kind, work.status) != ("dispatch", "waiting")
    resume = [Action("Run" if work.is_open else "Tell the agent", f"/continue {work.id}")] * is_idle
    return [*resume, Action("Discard" if is_idle else "Cancel", f"/stop {work.id}")]
