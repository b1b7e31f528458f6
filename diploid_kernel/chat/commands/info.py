"""Commands that only look."""

from statistics import mean, median
from typing import TYPE_CHECKING

from ...journal.totals import TOKENS, Totals
from ...wording import count, duration, money
from ..prompt import interruption
from ..report import PanelReport, Picker, Report, Table
from .engines import pickers
from .table import COMMANDS, Call, command

if TYPE_CHECKING:
    from ..chat import Chat

_METRICS = ("", "Turns", "Unfinished", "Tool calls", "Median time", "Tokens in", "Tokens out", "Cached", "Cost")


def agent_commands(chat: "Chat") -> dict[str, str]:
    listed = (each.commands for each in chat.engines.connections.values())
    return {name: text for commands in listed for name, text in commands.items() if name not in COMMANDS}


@command("status")
async def status(call: Call) -> Report:
    """Show the engine, the session and how the conversation has been kept going"""
    chat, state, target = call.chat, call.chat.journal.state, call.chat.target()
    session, running = state.session, chat.engines.running(target.engine, state.session)
    controls = [picker for picker in pickers(chat) if picker.label != "Engine"]
    chosen = {picker.label: _choice(picker) for picker in controls}
    trail = session.trail
    starts = (f"{how} {len(times)} (mean {duration(mean(times))})" for how, times in state.connections.items())
    rows = {
        "Engine": f"{target.engine.name} ({'running' if running else 'not running'})",
        "Model": chosen.get("Model") or target.model or "the engine's default",
        "Mode": chosen.get("Mode") or target.mode,
        "Approval": chat.settings.approve,
        "Identity": chat.settings.identity,
        "Chat": chat.name,
        "Session": f"{session.number} of {len(state.sessions)}, with {count(trail.turns, 'turn')}",
        "Now": f"running turn {chat.running.turn.number}" if chat.running else interruption(session.head),
        "Context": trail.context and "{:,} of {:,} tokens".format(*trail.context),
        "Budget": chat.budget(target.engine),
        "Summaries": state.summaries.turns,
        "Connections": ", ".join(starts),
        "Folder": str(chat.folder),
        "Journal": str(chat.journal.file.path),
    }
    table = Table([(label, str(value)) for label, value in rows.items() if value])
    return Report(table, controls=controls, refresh="/status")


def _choice(picker: Picker) -> str:
    """The value that a command takes, with the picker's name for it where that is another word."""
    value = picker.current
    name = picker.options.get(value, value)
    return value if value.lower() in name.lower() else f"{value} ({name})"


@command("panel")
async def panel(call: Call) -> Report:
    """Show the chat panel here"""
    return PanelReport(
        "The chat panel shows here while the notebook is open with a running kernel, "
        "and diploid-kernel or anywidget is installed beside the Jupyter server."
    )


@command("metrics")
async def metrics(call: Call) -> Report:
    """Show turns, time, tokens and cost, as the engines reported them"""
    from ...rooms.chat import rooms_of  # rooms build on chats

    state = call.chat.journal.state
    apart = f"Subagents, apart from these: {state.spent_on_work}." if state.spent_on_work.tokens else ""
    last = Totals()
    if state.last_answered:
        last.add(state.last_answered)
    groups = {
        "Last turn": last,
        "This session": state.session.totals,
        "This chat": state.totals,
        **state.totals_by_model,
        "Summaries": state.summaries,  # model calls too, though no turns of the dialogue
        **{f"Room {room.room_name}": room.journal.state.totals for room in rooms_of(call.chat)},
    }
    rows = [(label, *_row(each)) for label, each in groups.items() if each.turns]
    return Report(Table(rows, _METRICS) if rows else "No turns yet.", apart)


def _row(totals: Totals) -> list[str]:
    return [
        *(f"{number:,}" for number in (totals.turns, totals.unfinished, totals.tool_calls)),
        duration(median(totals.seconds.elements())),
        *(f"{totals.tokens[kind]:,}" if kind in totals.tokens else "–" for kind in TOKENS),
        ", ".join(money(amount, currency) for currency, amount in totals.costs.items()) or "–",
    ]
