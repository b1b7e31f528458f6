"""`/continue ID [RESULT]`: hands in a result, tells the agent one that it has not had, or starts work again."""

import time

from ..chat.commands.table import Call
from ..chat.report import Report
from ..errors import UsageError
from ..journal.turn import Turn
from ..journal.work import Work
from . import timing
from .reports import following


async def take_up(call: Call) -> Report | Turn:
    chat, background, (id, result, *_) = call.chat, call.chat.work, [*call.argument.split(None, 1), ""]
    async with chat.its_turn(call.audience):
        work = background.get(id)
        if work.is_settled and (work.kind != "plan" or work.status == "finished"):
            advice = "It is continued only once." if work.kind == "dispatch" else "To repeat it, start it anew."
            raise UsageError(f"{work.id} has ended ({work.status}). {advice}")
        if bool(result) != work.takes_a_result:
            raise UsageError(f"Only a waiting dispatch takes a result, and it needs one: /continue {work.id} RESULT")
        if result or (not work.is_open and not work.told):
            live = background.revived(work, call.audience)
            if result:
                background.update(live, status="finished", result=result)
            return await background.courier.deliver(live, call.audience)
    if background.live_of(work) or work.plan:
        raise UsageError(f"{work.id} is {'a step of ' + work.plan if work.plan else 'under way'}.")
    if work.kind == "continue":
        raise UsageError(f"{work.id} was dropped at a restart. /continue alone goes on from the last turn.")
    if work.slot:  # only the cell knows its type, and the name to bind
        raise UsageError(f"{work.id} belongs to a --background cell. Run that cell again.")
    _start_again(work, call)
    return following(work, background)


def _start_again(work: Work, call: Call) -> None:
    background = call.chat.work
    steps = [step for step in background.steps(work) if not step.has_succeeded]
    if any("[masked" in f"{each.text}{each.check}{each.assertion}" for each in (work, *steps)):
        raise UsageError(f"A secret in {work.id} is masked in the journal. Start it anew.")
    for each in (*steps, work):
        live, status = background.revived(each, call.audience), "running" if each.kind == "plan" else "waiting"
        due = {"due": timing.next_time(each) or max(each.due, time.time())} if each.kind == "wake" else {}
        background.update(live, status=status, told=False, verified=None, result="", evidence="", **due)
        background.arm(live)
