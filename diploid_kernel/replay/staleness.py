"""Decides, before any step runs, whether a recording still holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..workspace.digests import VAGUE
from ..workspace.evidence import LATER, MISSING, Evidence
from .recording import Gist, Recording

REMEMBERED_ANSWERS = 20


@dataclass
class Verdict:
    stale: str = ""  # why it cannot be used
    diff: str = ""
    skip: str = ""  # why it is shown without running its code
    remarks: list[str] = field(default_factory=list)


def changed_conversation(recording: Recording, answers: Mapping[str, Gist], own_slot: str) -> str:
    """`answers` has each slot's present answer. Only cells first asked earlier count, so re-asking ends."""
    saw = dict(entry.partition(":")[::2] for entry in recording.saw.split())
    for slot, other in answers.items():
        is_different = other.answer != saw[slot] if slot in saw else other.since > recording.at
        if is_different and other.first < recording.first and slot != own_slot:
            return f"an earlier prompt has since been answered differently ({other.prompt[:40]})"
    return ""


def judge(recording: Recording, evidence: Evidence, *, pinned: bool, ran_here: bool) -> Verdict:
    """On the caller's thread. `evidence` already holds the prompt's mentions as they are now."""
    recorded = {label: found for label, found in recording.inputs.items() if not label.startswith(LATER)}
    evidence.note(label for label in recorded if not label.startswith("@"))
    labels = [*recorded, *(label for label in evidence.inputs if label.startswith("@"))]
    now = {label: evidence.inputs.get(label, MISSING) for label in labels}
    changed = [label for label, found in now.items() if found != recorded.get(label, MISSING)]
    vague = [label for label, found in now.items() if found.startswith(VAGUE)]
    remarks = [f"{_name(label)} is compared by its description only" for label in vague]

    def has_result(label: str) -> bool:
        if label in now:
            return now[label] == recording.results[label]
        # A later cell may have reused one of its other names, such as `fig`.
        return _name(label) in evidence.namespace if ran_here else evidence.now(label) == recording.results[label]

    may_be_applied = changed and recording.results and (pinned or {*changed} <= recording.results.keys())
    if may_be_applied and all(map(has_result, recording.results)):
        return Verdict(skip="it is already applied", remarks=remarks)
    if recording.fixes and not evidence.error and not pinned and not any(label[0] == "@" for label in changed):
        return Verdict(skip="the error that it fixed no longer occurs")
    reason = ""
    if changed:
        is_gone = now[changed[0]] == MISSING and not changed[0].startswith("cell ")
        reason = f"{_name(changed[0])} {'is missing' if is_gone else 'has changed'}"
    elif evidence.error and evidence.error != recording.error:
        reason = "the cell before failed with an error that it never saw"
    if pinned:
        return Verdict(remarks=[*remarks, f"pinned, though {reason}" if reason else "pinned"])
    lines = (f"- {label}: {recorded.get(label, MISSING)}\n+ {label}: {now[label]}" for label in changed)
    return Verdict(reason, "\n".join(lines), remarks=remarks)


def changed_later(recording: Recording, evidence: Evidence) -> str:
    """For the inputs that could not be checked until the steps before them had run."""
    for label, recorded in recording.inputs.items():
        if label.startswith(LATER) and evidence.inputs.get(label, recorded) != recorded:
            return f"{_name(label.removeprefix(LATER))} has changed"
    return ""


def _name(label: str) -> str:
    return "a cell that it read" if label.startswith("cell ") else label.removeprefix("variable ")
