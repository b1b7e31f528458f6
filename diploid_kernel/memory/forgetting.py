"""Erases a record from all that memory keeps, and finds the files beyond it that still hold the text."""

from dataclasses import replace
from pathlib import Path

from ..home import home
from . import dialogue
from .hindsight import Hindsight, turn_document
from .ledger import Ledger
from .past import Past
from .record import Found, Record
from .spool import Spool
from .vectors import Vectors

# These are never searched, but they too hold what was said.
_IN_IDENTITY = ("chats/*.work/*.jsonl", "chats/*.torn")
_IN_HOME = ("tasks/*.jsonl", "recordings/*.jsonl", "identities/*/chats/*.rooms/*.jsonl")


def forget(record: Record, ledger: Ledger, past: Past, vectors: Vectors, hindsight: Hindsight | None) -> Found[Path]:
    with ledger.failures():
        documents = hindsight.turns_holding([record.text]) if hindsight else set()
    with ledger.exclusively():
        texts = (ledger.store.revisions(record.id) if ledger.stamp() else []) or [record.text]
        journals, turns = dialogue.find(past.journals(), texts)
        others, _ = dialogue.find(_files(past.folder, _IN_IDENTITY), texts)
        holders = _with_checkpoints([*journals, *others], past.folder)
        past.forgotten.add(turns)
        documents |= {record.id, *(turn_document(past.folder.name, *turn) for turn in turns)}
        # Any project may have sent it, and so may this one under an earlier setting.
        spools = {*ledger.store.path.parent.glob("spool/*/"), *([hindsight.spool.folder] if hindsight else ())}
        for folder in spools:
            Spool(folder).erase(documents, texts)
        revived = _close_gap(ledger, record)
        vectors.erase(record.id)
        past.close()
        ledger.erase(record.id)  # last, so that a forget cut short can be asked for again
    unsent = "Hindsight will be told to forget when a project that uses it is next opened." if spools else ""
    return Found(holders, revived, hindsight.finish_forgetting() if hindsight else unsent)


def _close_gap(ledger: Ledger, record: Record) -> str:
    """What it corrected stays outdated if a later correction remains. If none does, the user is told."""
    if not (record.corrects and ledger.find(record.corrects)):
        return ""
    if later := ledger.records("corrects = ?", record.id):
        ledger.append(*(replace(each, corrects=record.corrects) for each in later))
        return ""
    return f"The memory {record.corrects}, which it corrected, stands again."


def _with_checkpoints(files: list[Path], identity: Path) -> list[Path]:
    """A long journal's checkpoint has a copy of its turns. One whose journal was deleted serves nothing, and goes."""
    for checkpoint in _files(identity, ("chats/*.jsonl", *_IN_IDENTITY), ".state"):
        if checkpoint.suffix == ".state" and not checkpoint.with_suffix(".jsonl").exists():
            checkpoint.unlink(missing_ok=True)
    return list(dict.fromkeys(each for path in files for each in (path, path.with_suffix(".state")) if each.exists()))


def _files(identity: Path, own: tuple[str, ...], suffix: str = ".jsonl") -> list[Path]:
    places = [*((identity, pattern) for pattern in own), *((home(), pattern) for pattern in _IN_HOME)]
    return [path for folder, pattern in places for path in sorted(folder.glob(pattern.replace(".jsonl", suffix)))]
