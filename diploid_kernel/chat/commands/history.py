"""Commands that look back over the dialogue."""

import re
from itertools import islice

from ...errors import UsageError
from ...journal.session import lineage
from ...loop import aside
from ...wording import count, one_line
from ..prompt import last_sent
from ..recall import heed_forgetting
from ..report import Report, Search, Table, Verbatim
from .table import Call, command

_MOST_LISTED = 50
_MOST_FOUND = 20


@command("history", "[QUERY]")
async def history(call: Call) -> Report:
    """Search all of this identity's dialogue here; with no query, list this session's turns"""
    chat, query = call.chat, " ".join(call.argument.split())
    if query:
        memory = chat.memory
        found = await aside(lambda: memory.history(query, _MOST_FOUND))
        words = [f"Found {count(len(found), 'turn')}.", found.notice]
        header: tuple[str, ...] = ("Date", "Chat", "Session", "Turn", "Prompt", "Excerpt")
        rows: list[tuple[str, ...]] = [
            (f"{t.when:%Y-%m-%d}", t.chat, str(t.session), str(t.turn), one_line(t.prompt), one_line(t.excerpt, 400))
            for t in found
        ]
    else:
        session = chat.journal.state.session
        turns, total = list(islice(lineage(session.head), _MOST_LISTED)), session.trail.turns
        summary = next((turn.summary for turn in turns if turn.summary), None)
        newest = f" The newest {_MOST_LISTED} are listed." * (total > _MOST_LISTED)
        words = [f"This session has {count(total, 'turn')}.{newest}"]
        words += [f"A summary covers {summary.label}."] if summary else []
        header = ("Turn", "Prompt", "Reply")
        rows = [(str(t.number), one_line(t.asked), one_line(t.final_segment, 200)) for t in reversed(turns)]
    # Other chats, and cells whose outputs were cleared, are not this notebook's to publish.
    unsaved = [Table(rows, header)] if rows else []
    controls = [Search("Search the dialogue", "/history", query)]
    return Report(*words, unsaved=unsaved, controls=controls, refresh=f"/history {query}".strip())


@command("summarize", "[--compact] [FOCUS]", waits=True, rerun="shown")
async def summarize(call: Call) -> Report:
    """Summarise this session; with --compact, the agent goes on from the summary"""
    chat, target = call.chat, call.chat.target()
    focus, compacts = re.subn(r"^--compact(\s+|$)", "", call.argument)
    if not (last := last_sent(chat.journal.state.session.head)):
        return Report("There is nothing to summarise yet.")
    if target.engine.small:
        raise UsageError(f"{target.engine.name} is too small to write a summary. See /engines for others.")
    heed_forgetting(chat)
    summary = last.summary
    if focus or not summary:
        summary = await chat.compaction.write(target, chat.budget(target.engine), last, call.audience.tell, focus)
    if compacts:
        await chat.engines.retire(target.engine, chat.journal, "compacted")
    after = "The next prompt starts from this summary. The journal keeps every turn." * compacts
    return Report(f"Summary of {summary.label}:", Verbatim(summary.text), after)
