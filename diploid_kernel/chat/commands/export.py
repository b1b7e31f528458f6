"""/export: a session as a file for people or for programs."""

from collections.abc import Callable
from pathlib import Path

from ...errors import UsageError
from ...journal import file as journal_file
from ...journal.journal import Journal
from ...views.markdown import transcript
from ...wording import count
from ..report import Report
from .table import Call, command

_MARK = "diploid-export"


def _markdown(journal: Journal) -> bytes:
    return f"<!-- {_MARK} -->\n\n{transcript(journal.state.session.turns())}\n".encode(errors="replace")


def _json_lines(journal: Journal) -> bytes:
    journal.write()
    numbers = {turn.number for turn in journal.state.session.turns()}
    events = (event for event in journal_file.read(journal.file.path) if event and event.get("turn") in numbers)
    return b"".join(map(journal_file.encode, ({"format": _MARK, "version": journal_file.VERSION}, *events)))


_WRITERS: dict[str, Callable[[Journal], bytes]] = {".md": _markdown, ".jsonl": _json_lines}


@command("export", "[FILE]")
async def export(call: Call) -> Report:
    """Write this session to a Markdown (.md) or JSON Lines (.jsonl) file"""
    journal = call.chat.journal
    session = journal.state.session
    name = call.argument.strip("\"'") or f"{call.chat.name}-session-{session.number}.md"
    path = call.chat.folder / Path(name).expanduser()
    if not (write := _WRITERS.get(path.suffix.lower())):
        raise UsageError(f"Cannot tell the format of {name}. End it in one of: {', '.join(_WRITERS)}.")
    content = write(journal)
    try:
        if path.exists() and (old := path.read_bytes()) and _MARK.encode() not in old[:200]:
            raise UsageError(f"{path} exists, and is not an earlier export. Choose another name.")
        path.write_bytes(content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    return Report(f"Wrote {count(len(session.turns()), 'turn')} to {path}.")
