"""Background work as the user sees it."""

from collections.abc import Iterable

from ..chat.report import Action, Block, Markdown, Report, Table, Verbatim
from ..journal.work import Work
from ..wording import duration, one_line
from . import timing
from .work import Background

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


def subject(saved: list[object], background: Background) -> Work | None:
    """The work that a saved `report` is about."""
    return background.all.get(str(saved[0]).partition(" · ")[0]) if saved else None


def standing(work: Work, background: Background) -> str:
    """In a few words."""
    if work.status == "draft":
        return "not started"
    if work.is_open and background.is_left(work):
        return "unfinished"
    if work.status == "waiting" and work.kind == "wake":
        return timing.describe(work) + " · held back" * background.courier.holds_back(work)
    check = {True: "verified", False: "check failed", None: ""}[work.verified]
    facts = (work.status, check, work.seconds and duration(work.seconds), work.tokens and work.spent)
    untold = _is_untold(work, background) and "the agent has not been told"
    return " · ".join(str(fact) for fact in (*facts, untold) if fact)


def report(work: Work, background: Background, with_result: bool = True) -> Report:
    steps = background.steps(work)
    blocks: list[Block] = [f"{work.id} · {standing(work, background)}{_steps_done(steps)}"]
    if steps:
        blocks.append(Table([_step_row(step, background) for step in steps], ("", "Step", "State", "Task or result")))
    if work.takes_a_result:
        blocks.append(f"To hand in its result yourself: /continue {work.id} RESULT")
    if work.result and (with_result or work.status != "finished"):
        blocks.append(Markdown(work.result) if work.kind == "task" else Verbatim(work.result))
    is_final = not work.is_open and not _is_untold(work, background)
    actions, evidence = [] if is_final else _actions(work, background), work.evidence and Verbatim(work.evidence)
    refresh = "" if is_final else f"/subagents {work.id}"
    return Report(*blocks, evidence, controls=actions, refresh=refresh, is_final=is_final)


def overview(background: Background, refresh: str, kind: str = "") -> Report:
    """All that is unsettled, and the newest of the rest."""

    def is_wanted(work: Work) -> bool:
        return kind in ("", work.kind) and _is_listed(work)

    unsettled = filter(is_wanted, background.chat.journal.state.unsettled.values())
    settled = background.newest(_MOST_LISTED, lambda work: work.is_settled and is_wanted(work))
    return listing([*unsettled, *settled], background, refresh)


def listing(works: Iterable[Work], background: Background, refresh: str) -> Report:
    shown = sorted(filter(_is_listed, works), key=lambda work: (not work.told, work.at), reverse=True)[:_MOST_LISTED]
    rows = [(work.id, one_line(work.text, 80), _progress(work, background)) for work in shown]
    table = Table(rows, ("Id", "What", "State"), [_actions(work, background) for work in shown])
    return Report(table if rows else "There is none.", refresh=refresh, is_final=False)


def _is_listed(work: Work) -> bool:
    return not work.plan and work.kind != "continue"


def _progress(work: Work, background: Background) -> str:
    return standing(work, background) + _steps_done(background.steps(work))


def _steps_done(steps: list[Work]) -> str:
    return f" · {sum(not step.is_open for step in steps)} of {len(steps)} steps" if steps else ""


def _is_untold(work: Work, background: Background) -> bool:
    """It has ended, and no turn is about to say so."""
    is_stuck = not background.live_of(work) or background.courier.holds_back(work)
    return not work.is_open and not work.told and is_stuck


def _step_row(step: Work, background: Background) -> tuple[str, ...]:
    mark = "✗" if step.verified is False else _MARKS.get(step.status, "✗")
    after = ", ".join(background.all[id].step for id in step.needs)
    state = f"after {after}" if after and step.status in ("waiting", "draft") else standing(step, background)
    return mark, step.step, state, one_line(step.result or step.text, 400 if step.result else 2000)


def _actions(work: Work, background: Background) -> list[Action]:
    if work.is_settled:
        return []
    is_idle = work.status == "draft" or background.is_left(work)
    can_resume = is_idle and not work.takes_a_result and not work.slot
    resume = [Action("Run" if work.is_open else "Tell the agent", f"/continue {work.id}")] * can_resume
    return [*resume, Action("Discard" if is_idle else "Cancel", f"/stop {work.id}")]
