"""Commands that write, search and browse memory. What quotes a memory is shown, and never saved."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ...errors import UsageError
from ...journal.session import lineage
from ...loop import aside
from ...memory.projects import project_name
from ...memory.record import ID, Record
from ...textfiles import typed_path
from ...wording import clip, one_line
from ..approval import put
from ..recall import memories, moved_hint
from ..report import Action, Report, Search, Table
from ..request import Question
from .table import Call, command

if TYPE_CHECKING:
    from ...memory.memory import Memory
    from ..chat import Chat

_MOST_LISTED = 50
_OPTION = re.compile(r"--(tag|corrects)[\s=]+(?:\"([^\"]+)\"|'([^']+)'|(\S+))\s*")
_EDIT = re.compile(r"--edit\s+(\S+)@(\d{1,9})(?:\s+(.*))?", re.S)
_FROM = re.compile(r"--from[\s=]+([\"']?)(.+)\1")
_USAGE = "Use /remember [--tag TAG] [--corrects ID] TEXT, /remember --edit ID@REVISION TEXT or /remember --from FOLDER."


def _ids(chat: "Chat") -> Iterable[str]:
    return (record.id for record in chat.memory.recent(_MOST_LISTED))


@command("remember", "[--tag TAG] [--corrects ID] TEXT", rerun="shown")
async def remember(call: Call) -> Report:
    """Keep a fact for this project; it joins the turns that it bears on"""
    memory, text = call.chat.memory, call.argument
    if edit := _EDIT.fullmatch(text):
        record = await aside(lambda: _edit(memory, edit[1], edit[3] or "", int(edit[2])))
        return Report(f"The memory {record.id} is at revision {record.revision}.")
    if move := _FROM.fullmatch(text):
        old = project_name(typed_path(call.chat.folder, move[2]))
        came = await aside(lambda: memory.moves.take_over(old))
        return Report(f"This project has taken over {memories(came)}, and the dialogue of that folder.")
    options: dict[str, list[str]] = {"tag": [], "corrects": []}
    while option := _OPTION.match(text):
        options[option[1]].append(option[2] or option[3] or option[4])
        text = text[option.end() :]
    if not text or re.match(r"--(tag|correct|edit|from)", text) or options["corrects"][1:]:
        raise UsageError(_USAGE)
    corrects = next(iter(options["corrects"]), None)
    id = await aside(lambda: memory.retain(text, options["tag"], source="user", corrects=corrects, once=True))
    return Report(f"Remembered as {id}{f', which outranks {corrects}' if corrects else ''}.", _masking(call))


@command("promote", "ID | TEXT", complete=_ids, rerun="shown")
async def promote(call: Call) -> Report:
    """Put a fact in every prompt, in every project"""
    if not call.argument or _OPTION.match(call.argument):
        raise UsageError("Use /promote TEXT, or /promote ID with an id from /memory.")
    memory = call.chat.memory
    id = await aside(lambda: memory.promote(call.argument, source="user"))
    return Report(f"The memory {id} is promoted: it is in every prompt, in every project.", _masking(call))


@command("demote", "ID", complete=lambda chat: (record.id for record in chat.memory.promoted()), rerun="shown")
async def demote(call: Call) -> Report:
    """Make a promoted fact an ordinary memory of its project"""
    if not call.argument:
        raise UsageError("Use /demote ID, with an id from /memory.")
    memory = call.chat.memory
    await aside(lambda: memory.demote(call.argument))
    return Report(f"The memory {call.argument} is no longer promoted.")


@command("forget", "ID…", complete=_ids, rerun="shown")
async def forget(call: Call) -> Report:
    """Erase memories for good, once you confirm"""
    memory, ids = call.chat.memory, list(dict.fromkeys(call.argument.replace(",", " ").split()))
    if not ids or (ids[1:] and not all(map(ID.fullmatch, ids))):
        raise UsageError("Use /forget ID. To find a memory's id, use /recall with some of its words.")
    records = await aside(lambda: [memory.peek(id) for id in ids])
    if not call.audience.can_ask:
        line = f"diploid ask --identity {call.chat.settings.identity} /forget {' '.join(ids)}"
        raise UsageError(f"Forgetting needs a person. Run `{line}` in this folder, or call agent.memory.forget.")
    question = Question(f"Forget {memories(len(ids))} for good", "forget", "\n\n".join(each.text for each in records))
    if await put(question, call.audience) == "deny":
        return Report("Nothing is forgotten.")
    results = await aside(lambda: [memory.forget(id) for id in ids])
    done, notice = f"Forgot {', '.join(ids)}.", " ".join(dict.fromkeys(each.notice for each in results)).strip()
    if not (journals := sorted({path for paths in results for path in paths})):
        return Report(f"{done} No journal holds the text.", notice)
    held = Table([(str(path),) for path in journals], ("Journal, checkpoint or recording",))
    return Report(f"{done} The text is still part of the dialogue here:", held, notice)


@command("recall", "[QUERY]")
async def recall(call: Call) -> Report:
    """Search memory; with no query, show the memories that the last turn used"""
    memory = call.chat.memory
    if call.argument:
        hits = await aside(lambda: memory.recall(call.argument))
        hint = "" if hits else await aside(lambda: moved_hint(memory))
        return Report(f"Found {memories(len(hits))}.", hits.notice, hint, unsaved=_listed(hits))
    turn = next((each for each in lineage(call.chat.journal.state.session.head) if each.sent), None)
    if not turn:
        return Report("There is no turn yet. To search, use /recall QUERY.")
    if turn.adopted:
        return Report(f"Turn {turn.number} comes from a recording, which does not name the memories that it used.")
    records = await aside(lambda: _still_kept(memory, [used["id"] for used in turn.memories]))
    gone = len(turn.memories) - len(records)
    since = f", of which {gone} can no longer be shown" if gone else ""
    return Report(f"Turn {turn.number} used {memories(len(turn.memories))}{since}.", unsaved=_listed(records))


@command("memory", "[QUERY]")
async def memory_(call: Call) -> Report:
    """Browse memory: search, edit, promote and forget"""
    memory, query = call.chat.memory, " ".join(call.argument.split())

    def look() -> tuple[Sequence[Record], str, str]:
        promoted, identity = memory.promoted(), call.chat.settings.identity
        total = f"The identity {identity} has {memories(len(memory))} here, {len(promoted):,} promoted."
        if query:
            hits = memory.recall(query, _MOST_LISTED)
            return hits, f"{total} The search finds {len(hits):,}.", hits.notice
        others = [record for record in memory.recent(_MOST_LISTED) if not record.promoted]
        hint = "" if others or promoted else "Add one with /remember TEXT."
        more = "The newest are listed; search for the rest." * (len(memory) > len(promoted) + len(others))
        return [*promoted, *others], total, hint or more

    records, total, remark = await aside(look)
    controls = [Search("Search memories", "/memory", query)]
    unsaved = [*_listed(records), *_left_behind(await aside(memory.moves.left_behind))]
    return Report(total, remark, unsaved=unsaved, controls=controls, refresh=f"/memory {query}".strip())


def _left_behind(folders: dict[str, int]) -> list[Table]:
    """Other projects' paths are not this notebook's to publish."""
    lines = {f"/remember --from {folder}": size for folder, size in folders.items()}
    header = "Memories of a folder that is gone", "If it has become this one"
    actions = [[Action("Take over", line)] for line in lines]
    return [Table([(f"{size:,}", line) for line, size in lines.items()], header, actions)] if lines else []


def _listed(records: Sequence[Record]) -> list[Table]:
    rows, actions = [], []
    for record in records:
        newer = getattr(record, "corrected_by", None)
        marks = ("promoted" * record.promoted, newer and f"corrected by {newer}", *(f"#{tag}" for tag in record.tags))
        facts = (f"{record.when:%Y-%m-%d}", one_line(record.source, 60), " ".join(filter(None, marks)))
        rows.append((record.id, clip(record.text, 2000), *facts))
        verb = "Demote" if record.promoted else "Promote"
        edit = Action("Edit", f"/remember --edit {record.id}@{record.revision}", draft=record.text)
        actions.append([edit, *(Action(label, f"/{label.lower()} {record.id}") for label in (verb, "Forget"))])
    return [Table(rows, ("Id", "Memory", "Date", "Source", ""), actions)] if rows else []


def _masking(call: Call) -> str:
    is_masked = call.chat.masker().data(call.argument) != call.argument
    return "What looks like a secret in it is masked, and was not kept." if is_masked else ""


def _edit(memory: "Memory", id: str, text: str, revision: int) -> Record:
    return record if (record := memory.get(id)).text == text else memory.edit(id, text, revision)


def _still_kept(memory: "Memory", ids: list[str]) -> list[Record]:
    records = []
    for id in ids:
        with suppress(UsageError):
            records.append(memory.peek(id))
    return records
