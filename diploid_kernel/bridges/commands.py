"""The commands that start, show and stop bridges."""

from dataclasses import replace

from ..chat.commands.table import Call, command
from ..chat.report import Action, Report, Table
from ..errors import DiploidError, UsageError, suggest
from ..loop import aside
from ..settings.schema import BRIDGES
from .kinds import check


@command(
    "bridge",
    "[start NAME | stop NAME | NAME …]",
    complete=lambda chat: ("start", "stop", *BRIDGES),
    rerun="choice",
)
async def bridge(call: Call) -> Report:
    """List the bridges to the world outside, start or stop one, or look at one"""
    from .hub import Hub

    hub, settings = call.chat.hub or Hub(call.chat), call.chat.settings
    first, rest, *_ = [*call.argument.split(None, 1), "", ""]
    match first.lower(), rest.lower():
        case "" | "list", "":
            return await _listing(call)
        case "start", name if settings.replay == "only" or (call.is_rerun and name not in settings.bridges):
            return Report(f"The {name} bridge was not started. To start it, run this cell once more.")
        case "start", name if name:
            return Report(f"The {name} bridge has started.", unsaved=[(await hub.start(name)).status()])
        case "stop", name if name in BRIDGES:
            await hub.stop(name)
            return Report(f"The {name} bridge is off.")
        case name, _ if name not in BRIDGES:
            nearest = suggest(rest.lower() or name, BRIDGES)
            raise UsageError(f"Use /bridge start NAME, /bridge stop NAME or /bridge NAME. {nearest}")
        case name, words if call.is_rerun and (words or name not in hub.bridges):
            return Report("It was not run again. To run it, run this cell once more.")
    if not (running := hub.bridges.get(name)):
        raise UsageError(f"The {name} bridge is off. Start it with /bridge start {name}.")
    if rest:
        return await running.command(replace(call, argument=rest))
    board = running.board()
    shown = [running.status(), *board.unsaved, *board.blocks]
    return Report(f"The {name} bridge is on.", unsaved=shown, controls=board.controls, refresh=f"/bridge {name}")


@command("graceful-restart", "[REASON]", rerun="shown")
async def graceful_restart(call: Call) -> Report:
    """Have `diploid serve` let its running turns end, and start again"""
    if not (hub := call.chat.hub) or not hub.restart:
        raise UsageError("Only `diploid serve` can restart itself. /restart restarts the engine.")
    hub.restart(call.argument)
    return Report("It restarts once the running turns have ended.")


async def _listing(call: Call) -> Report:
    running, settings, problem = call.chat.hub.bridges if call.chat.hub else {}, call.chat.settings, ""
    try:
        await aside(lambda: check(settings))
    except DiploidError as error:
        problem = str(error)

    def state(name: str) -> str:
        return "on" if name in running else "off" if name in settings.bridges else "not set up"

    verbs = {name: "stop" if name in running else "start" for name in BRIDGES}
    actions = [[Action(verb.title(), f"/bridge {verb} {name}")] for name, verb in verbs.items()]
    table = Table([(name, state(name)) for name in BRIDGES], ("Bridge", "State"), actions)
    return Report(table, problem, refresh="/bridge")
