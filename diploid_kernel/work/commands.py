"""The commands that start background work, list it, and take it up again."""

import asyncio
import time
from functools import partial

from ..chat.commands.options import leading_options
from ..chat.commands.table import Call, command
from ..chat.report import Report
from ..chat.request import Request
from ..chat.runner import Runner
from ..chat.typed import OutputType
from ..errors import UsageError, suggest
from ..journal.work import Work
from ..rpc import Json
from ..settings.schema import parse
from ..wording import count, one_line
from . import outside, plans, timing
from .reports import following, overview

_LIMITS = ("timeout", "tokens", "cost", "steps")
_OPTIONS = ("check", "assert", *_LIMITS)


def _bare(argument: str) -> bool:
    return argument in ("", "list")


@command(
    "subagent",
    "[--check COMMAND] [--assert EXPRESSION] [--timeout|--tokens|--cost|--steps N] TASK",
    rerun="shown",
    multiline=True,
)
async def subagent(call: Call) -> Report:
    """Have a task done in the background, in a session of its own; the agent is then told the result"""
    text, fields = task_options(call.argument)
    return following(call.chat.work.add("task", Request(text), call.audience, **fields).work, call.chat.work)


@command(
    "subagents",
    "[ID | wait]",
    complete=lambda chat: ("wait", *chat.work.all),
    rerun="choice",
    only_looks=lambda argument: "-" not in argument,
)
async def subagents(call: Call) -> Report:
    """List all background work, show one piece of it, or wait for the subagents"""
    if call.argument == "wait":
        call.audience.tell({"type": "status", "text": "waiting for the subagents"})
        await call.chat.work.settle()
    elif call.is_rerun and call.argument not in call.chat.work.all:
        return Report(f"{call.argument} was run in another chat.")
    elif not _bare(call.argument):
        return following(call.chat.work.get(call.argument), call.chat.work)
    return _list(call, "/subagents")


@command("dispatch", "[@FUTURE] MESSAGE", rerun="shown", only_looks=_bare)
async def dispatch(call: Call) -> Report:
    """Register outside work; the agent gets the message when it ends, or on /continue ID RESULT"""
    chat, (first, _, rest) = call.chat, call.argument.partition(" ")
    if _bare(call.argument):
        return _list(call, "/dispatch", "dispatch")
    if not first.startswith("@"):
        return following(chat.work.add("dispatch", Request(call.argument), call.audience).work, chat.work)
    variables = chat.workspace.variables() if chat.workspace else {}
    if first[1:] not in variables:
        raise UsageError(
            f"There is no variable {first[1:]}. {suggest(first[1:], variables, otherwise='Define it first.')}"
        )
    thing, message = variables[first[1:]], rest.strip() or f"{first[1:]} has ended. Tell me how it went."
    if live := next((each for each in chat.work.here() if each.watched is thing and each.work.is_open), None):
        live.request = Request(message)  # a function must not run twice, nor one ending be told twice
        live.move_to(call.audience)
        chat.work.update(live, text=message)
        return following(live.work, chat.work)
    # Only an asyncio future minds the thread, and the cell that trains may be holding the main one.
    wait = await Runner(chat, call.audience, chat.masker).do(
        partial(outside.waiter, thing), anywhere=not asyncio.isfuture(thing)
    )
    return following(outside.watch(thing, wait, message, call.audience, chat.work).work, chat.work)


@command(
    "wake",
    '[10m | every 1h | at 17:30 | idle [30s] | cron "LINE"] MESSAGE',
    rerun="shown",
    only_looks=_bare,
    multiline=True,
)
async def wake(call: Call) -> Report:
    """Send the agent a message later: after a delay, on a schedule, or when no cell has run for a while"""
    if _bare(call.argument):
        return _list(call, "/wake", "wake")
    fields, message = timing.parse(call.argument)
    if 0 < fields.get("every", 0) < (interval := call.chat.work.limits["wake_interval"]):
        raise UsageError(
            f"Wakes come at least {interval:g} seconds apart. To change that: /config work.wake_interval N"
        )
    return following(call.chat.work.add("wake", Request(message), call.audience, **fields).work, call.chat.work)


@command("plan", "GOAL | NAME [after NAME]: TASK; …", rerun="shown", only_looks=_bare, multiline=True)
async def plan(call: Call) -> Report:
    """Run tasks as subagents, each after those that it needs; from a goal, draft them for you to approve"""
    background = call.chat.work
    if _bare(call.argument):
        return _list(call, "/plan", "plan")
    usage: Json = {}
    if steps := plans.written(call.argument):
        tasks, title = [(step, *task_options(step.task)) for step in plans.in_order(steps)], ""
    else:  # a model's steps are only text: it cannot give a check
        drafted, usage = await _draft(call)
        tasks, title = [(step, step.task, {"by": "agent"}) for step in plans.in_order(drafted)], call.argument
    title = title or f"{count(len(tasks), 'step')}: {', '.join(step.name for step, *_ in tasks)}"
    whole = background.add("plan", Request(title), call.audience, status="running" if steps else "draft", **usage).work
    ids: dict[str, str] = {}
    for step, text, fields in tasks:
        fields |= {"plan": whole.id, "step": step.name, "needs": [ids[name] for name in step.after]}
        live = background.add("task", Request(text), call.audience, status="waiting" if steps else "draft", **fields)
        ids[step.name.lower()] = live.work.id
    return following(whole, background)


def task_options(text: str) -> tuple[str, Json]:
    given, text = leading_options(text, _OPTIONS)
    if not text.strip():
        raise UsageError("Write the task after its options, each of which takes a value.")
    if "assert" in given:
        try:
            compile(given["assert"], "--assert", "eval")
        except (SyntaxError, ValueError) as error:
            raise UsageError(f"--assert takes a Python expression in quotes: {error.args[0]}.") from None
    fields = {"check": given.get("check"), "assertion": given.get("assert"), "limits": task_limits(given)}
    return text, {name: value for name, value in fields.items() if value}


def task_limits(given: Json) -> Json:
    limits = {name: given[name] for name in _LIMITS if given.get(name)}
    if "timeout" in limits:
        limits["timeout"] = f"{timing.seconds(limits['timeout']):f}"
    return dict(parse({"work": limits}, "The task's")["work"])


async def _draft(call: Call) -> tuple[list[plans.Step], Json]:
    from .task import Task, TaskChat

    chat, audience = call.chat, call.audience.sequel(text=False)
    await chat.plugins.guard("before_work", work=Work("draft", "plan", call.argument))
    call.audience.tell({"type": "status", "text": "drafting a plan"})
    task = Task(TaskChat.of(chat, f"draft-{time.time_ns()}", itself=False), lambda: chat.work.limits)
    try:
        turn = await task.respond(
            Request(plans.DRAFTING + call.argument, output=OutputType(list[plans.Step])), audience
        )
    finally:
        audience.finish()
    if task.ending.status != "finished":
        raise UsageError(f"No plan was drafted ({task.ending.status}). {one_line(task.ending.result, 400)}")
    return turn.value, {name: getattr(task.ending, name) for name in ("tokens", "cost", "currency")}


def _list(call: Call, line: str, kind: str = "") -> Report:
    return call.chat.boards.keep_up(partial(overview, call.chat.work, line, kind))
