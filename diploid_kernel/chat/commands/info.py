"""Commands that only look."""

from collections import defaultdict
from statistics import mean, median
from typing import TYPE_CHECKING

from ...journal.state import lineage
from ...journal.turn import Turn, Usage
from ...wording import count, duration, money
from ..prompt import interruption
from ..report import PanelReport, Report, Table
from .engines import pickers
from .table import COMMANDS, Call, command

if TYPE_CHECKING:
    from ..chat import Chat


def agent_commands(chat: "Chat") -> dict[str, str]:
    listed = (each.commands for each in chat.engines.connections.values())
    return {name: text for commands in listed for name, text in commands.items() if name not in COMMANDS}


@command("status")
async def status(call: Call) -> Report:
    """Show the engine, the session and how the conversation has been kept going"""
    chat, state, target = call.chat, call.chat.journal.state, call.chat.target()
    session, running = state.session, chat.engines.running(target.engine, state.session)
    live = running.live if running else None
    usage = next((turn.usage for turn in lineage(session.head) if turn.usage.context_size), None)
    starts = (f"{how} {len(times)} (mean {duration(mean(times))})" for how, times in state.connections.items())
    rows = {
        "Engine": f"{target.engine.name} ({'running' if live else 'not running'})",
        "Model": (live and live.current("model")) or target.model or "the engine's default",
        "Mode": (live and live.current("mode")) or target.mode,
        "Approval": chat.settings.approve,
        "Identity": chat.settings.identity,
        "Chat": chat.name,
        "Session": f"{session.number} of {len(state.sessions)}, with {count(len(session.turns()), 'turn')}",
        "Now": f"running turn {chat.running.turn.number}" if chat.running else interruption(session.head),
        "Context": usage and f"{usage.context_used or 0:,} of {usage.context_size:,} tokens",
        "Budget": chat.budget(target.engine),
        "Summaries": len(state.summaries),
        "Engine sessions": ", ".join(starts),
        "Folder": str(chat.folder),
        "Journal": str(chat.journal.file.path),
    }
    table = Table([(label, str(value)) for label, value in rows.items() if value])
    return Report(table, controls=[picker for picker in pickers(chat) if picker.label != "Engine"], refresh="/status")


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
    state = call.chat.journal.state
    done = [turn for turn in state.turns.values() if turn.sent and turn.stop_reason and not turn.adopted]
    apart = f"Subagents, apart from these: {state.spent_on_work}." if state.spent_on_work.tokens else ""
    if not done:
        return Report("No turns yet.", apart)
    by_model = defaultdict(list)
    for turn in done:
        by_model[" ".join(filter(None, (turn.engine, turn.model)))].append(turn)
    here = [turn for turn in done if turn.session == state.session.number]
    groups = {"Last turn": done[-1:], "This session": here, "This chat": done, **by_model}
    header = (
        "",
        "Turns",
        "Unfinished",
        "Tool calls",
        "Median time",
        "Tokens in",
        "Tokens out",
        "Cached",
        "Cost",
    )
    rows = [(label, *_totals(turns)) for label, turns in groups.items() if turns]
    if state.summaries:  # model calls too, though no turns of the dialogue
        calls = [Turn(0, 0, "", 0, usage=Usage(**each["usage"]), seconds=each["seconds"]) for each in state.summaries]
        rows.append(("Summaries", *_totals(calls)))
    return Report(Table(rows, header), apart)


def _totals(turns: list[Turn]) -> list[str]:
    def tokens(name: str) -> str:
        reported = [value for turn in turns if (value := getattr(turn.usage, name)) is not None]
        return f"{sum(reported):,}" if reported else "–"

    costs: defaultdict[str, float] = defaultdict(float)
    for turn in turns:
        if turn.usage.cost is not None:
            costs[turn.usage.currency or ""] += turn.usage.cost
    return [
        f"{len(turns):,}",
        f"{sum(turn.unfinished for turn in turns):,}",
        f"{sum(len(turn.calls) for turn in turns):,}",
        duration(median(turn.seconds for turn in turns)),
        *map(tokens, ("input_tokens", "output_tokens", "cached_tokens")),
        ", ".join(money(amount, currency) for currency, amount in costs.items()) or "–",
    ]
