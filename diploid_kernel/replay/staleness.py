"""Decides, before any step runs, whether a recording still holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..workspace.evidence import MISSING, Evidence, is_vague
from .recording import Recording

REMEMBERED_ANSWERS = 20


@dataclass
class Verdict:
    stale: str = ""  # why it cannot be used
    diff: str = ""
    skip: str = ""  # why it is shown without running its code
    remarks: list[str] = field(default_factory=list)


def changed_conversation(recording: Recording, answers: Mapping[str, Recording], own_slot: str) -> str:
    """`answers` has each slot's present answer. Only cells first asked earlier count, so re-asking ends."""
    saw = dict(entry.partition(":")[::2] for entry in recording.saw.split())
    for slot, other in answers.items():
        is_different = other.answer != saw[slot] if slot in saw else other.since > recording.at
        if is_different and other.first < recording.first and slot != own_slot:
            return f"an earlier prompt has since been answered differently ({other.prompt[:40]})"
    return ""


def judge(recording: Recording, evidence: Evidence, namespace: Mapping[str, object], *, pinned: bool) -> Verdict:
    """On the caller's thread. `evidence` already holds the prompt's mentions as they are now."""
    if recording.error and not evidence.error and not pinned:
        return Verdict(skip="the error that it fixed no longer occurs")
    evidence.note(label for label in recording.inputs if not label.startswith("@"))
    labels = [*recording.inputs, *(label for label in evidence.inputs if label.startswith("@"))]
    now = {label: evidence.inputs.get(label, MISSING) for label in labels}
    changed = [label for label, found in now.items() if found != recording.inputs.get(label, MISSING)]
    remarks = [f"{_name(label)} is compared by its description only" for label, found in now.items() if is_vague(found)]

    is_applied = now == recording.inputs | recording.results or (
        pinned and all(now.get(label) == found for label, found in recording.results.items())
    )
    if recording.results and is_applied and all(name in namespace for name in recording.binds):
        return Verdict(skip="it is already applied", remarks=remarks)
    reason = ""
    if changed:
        is_gone = now[changed[0]] == MISSING and not changed[0].startswith("cell ")
        reason = f"{_name(changed[0])} {'is missing' if is_gone else 'has changed'}"
    elif evidence.error and evidence.error != recording.error:
        reason = "the cell before failed with an error that it never saw"
    if pinned:
        return Verdict(remarks=[*remarks, f"pinned, though {reason}" if reason else "pinned"])
    lines = (f"- {label}: {recording.inputs.get(label, MISSING)}\n+ {label}: {now[label]}" for label in changed)
    return Verdict(reason, "\n".join(lines), remarks=remarks)


def _name(label: str) -> str:
    return "a cell that it read" if label.startswith("cell ") else label.removeprefix("variable ")
