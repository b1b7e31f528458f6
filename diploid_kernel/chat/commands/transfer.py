"""/export and /import: a session to and from a file."""

import json
import os
import re
import shutil
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...errors import UsageError
from ...journal import file as journal_file
from ...journal.session import Session
from ...masking import current_masker
from ...replay import notebooks
from ...rpc import Json
from ...textfiles import as_utf8, typed_path
from ...views.markdown import transcript
from ...wording import count
from ..report import Report
from .sessions import start_session
from .table import Call, command

IMPORT_LIMIT = 128 * 2**20
_MARK = "diploid-export"
_BOUNDARY = re.compile(r"\[system: (new session started|switched to model .*|resumed session|branched session)\]")


def _markdown(session: Session, journal: Path) -> Iterable[bytes]:
    body = f"\n{transcript(session.turns())}\n".encode(errors="replace")
    return _heading(body), body


def _heading(body: bytes) -> bytes:
    """By which a later export can tell that nobody has edited this one."""
    return f"<!-- {_MARK} {zlib.crc32(body):08x} -->\n".encode()


def _json_lines(session: Session, journal: Path) -> Iterable[bytes]:
    asked = {turn.number: turn.asked for turn in session.turns()}
    theirs = (event for event in journal_file.read(journal) if event and event.get("turn") in asked)
    events = (event | {"text": asked[event["turn"]]} if event["type"] == "prompt" else event for event in theirs)
    return map(journal_file.encode, ({"format": _MARK, "version": journal_file.VERSION}, *events))


def _notebook(session: Session, journal: Path) -> Iterable[bytes]:
    return notebooks.notebook_file(notebooks.replaying_cells(session.turns()), _MARK)


def _code(session: Session, journal: Path) -> Iterable[bytes]:
    return notebooks.notebook_file(notebooks.plain_cells(session.turns()), _MARK)


_WRITERS = {".md": _markdown, ".jsonl": _json_lines, ".ipynb": _notebook}


def export_session(session: Session, journal: Path, path: Path, *, code: bool) -> str:
    if not (write := _WRITERS.get(path.suffix.lower())) or (code and write is not _notebook):
        raise UsageError(
            f"Cannot tell the format of {path.name}. End it in one of: {', '.join(['.ipynb'] if code else _WRITERS)}."
        )
    try:
        if path.exists() and not _is_an_export(path.read_bytes()):
            raise UsageError(f"{path} exists, and is not an earlier export as we left it. Choose another name.")
        _replace(path.resolve(), (_code if code else write)(session, journal))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    return f"Wrote {count(session.trail.turns, 'turn')} to {path}."


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    """In one step, so that a failure leaves the earlier export as it was."""
    draft = path.with_name(f".{os.urandom(8).hex()}")
    try:
        with open(draft, "wb", buffering=2**20) as file:
            file.writelines(pieces)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_an_export(content: bytes) -> bool:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        notebook = json.loads(content)
        return bool(notebook["metadata"].get(_MARK) == notebooks.sources_digest(notebook["cells"]))
    first, _, rest = content.replace(b"\r\n", b"\n").partition(b"\n")
    return not content or first + b"\n" == _heading(rest) or (journal_file.parse(first) or {}).get("format") == _MARK


@command("export", "[--code] [FILE]")
async def export(call: Call) -> Report:
    """Write this session as Markdown (.md), JSON Lines (.jsonl) or a notebook that replays (.ipynb)"""
    if call.chat.settings.replay == "only":
        return Report("Nothing is exported while replay is `only`.")
    journal = call.chat.journal
    name, flags = re.subn(r"(^|\s)--code(\s|$)", "", call.argument)
    if name.strip("\"' ").lower().endswith(".jsonl"):  # which is read from the file
        journal.write()
    session = journal.state.session
    name = name or f"{call.chat.name}-session-{session.number}{'.ipynb' if flags else '.md'}"
    return Report(export_session(session, journal.file.path, _path(call, name), code=bool(flags)))


@command("import", "FILE", waits=True, rerun="session")
async def import_(call: Call) -> Report:
    """Read a diploid-agent chat_transcript.jsonl into new sessions, and go on from its last"""
    path, chat = _path(call, call.argument), call.chat
    lines = _lines(path)
    messages = [message for line in lines if (message := _message(journal_file.parse(line)))]
    if not (sessions := _sessions(messages)):
        raise UsageError(f'{path} has no dialogue. Each line should be {{"role": …, "content": …}}, in UTF-8.')
    masker = current_masker()
    for pairs in sessions:
        number = start_session(chat, None)
        for prompt, reply in pairs:
            events: list[Json] = [
                {"type": "prompt", "session": number, "text": masker.text(prompt), "adopted": True},
                {"type": "sent", "engine": "diploid-agent", "link": ""},
                {"type": "text", "text": masker.text(reply or "")},
                {"type": "end", "stop_reason": "interrupted" if reply is None else "end_turn"},
            ]
            turn = chat.journal.state.last_turn + 1
            chat.journal.write(*({**event, "turn": turn} for event in events))
    skipped = len(lines) - len(messages)
    return Report(
        f"Imported {count(sum(map(len, sessions)), 'turn')} in {count(len(sessions), 'session')}.",
        f"Skipped {count(skipped, 'line')} that could not be read." if skipped else "",
    )


def _lines(path: Path) -> list[bytes]:
    try:
        with open(path, "rb") as file:
            content = file.read(IMPORT_LIMIT + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Name a chat_transcript.jsonl.") from None
    if len(content) > IMPORT_LIMIT:
        raise UsageError(f"{path} is over {IMPORT_LIMIT >> 20} MB. Split it between lines, and import each part.")
    return [line for line in as_utf8(content).splitlines() if line.strip()]


def _path(call: Call, name: str) -> Path:
    return typed_path(call.chat.folder, name.strip().strip("\"'"))


def _message(line: Json | None) -> tuple[str, str] | None:
    fields = {key.lower(): value for key, value in (line or {}).items()}
    role, content = str(fields.get("role")).strip().lower(), fields.get("content")
    return (role, content) if role in ("user", "assistant", "system") and isinstance(content, str) else None


def _sessions(messages: list[tuple[str, str]]) -> list[list[tuple[str, str | None]]]:
    sessions: list[list[tuple[str, str | None]]] = [[]]
    is_canned = False  # the greeting that answers a boundary
    for role, content in messages:
        pairs = sessions[-1]
        if role == "user" and (is_canned := bool(_BOUNDARY.fullmatch(content.strip()))):
            sessions += [[]] * ("new session" in content)
        elif role == "user":
            pairs.append((content, None))
        elif role == "assistant" and pairs and not is_canned:
            pairs[-1] = pairs[-1][0], "\n\n".join(filter(None, (pairs[-1][1], content)))
    return [pairs for pairs in sessions if pairs]
