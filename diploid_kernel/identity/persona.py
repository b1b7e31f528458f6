"""A persona, from a folder laid out as diploid-agent or moo-agent lay theirs out."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from ..errors import SettingsError
from ..textfiles import SIZE_LIMIT, listing, read_text
from .soul import Mappings, mappings, sections

FILES = frozenset(("soul.md", "agents.md", "memory.md"))
SHARED = "shared"  # the folder beside the personas that all of them read

_LINK = re.compile(r"\[[^\[\]\n]*\]\(<?([^)>\n]{1,1000}\.(?:md|txt))>?\)", re.I)


@dataclass(frozen=True)
class Persona:
    text: str = ""  # who the agent is, and how it works
    notes: str = ""  # MEMORY.md
    name: str = ""
    rules: Mappings = ()  # pattern → command; the first that matches counts
    verbs: Mappings = ()  # intent → command, likewise


def read_persona(folder: Path, own: Path | None = None) -> Persona:
    """`own` is the identity's folder, which may hold a patch to a persona that lives elsewhere."""
    files, beside = listing(folder), listing(os.path.dirname(folder))
    shared = listing(beside[SHARED]) if SHARED in beside else {}
    soul, patch = read_text(files.get("soul.md")), read_text(files.get("soul.patch.md"))
    if own and own != folder:
        patch = f"{patch}\n{read_text(listing(own).get('soul.patch.md'))}"
    headings = {section.title: section.body for section in sections(soul) if section.level == 1}
    baseline = read_text(beside.get("baseline.md")) if headings.keys() & {"name", "mission"} else ""
    lessons = "\n".join(section.body for section in sections(patch) if section.title == "lessons learned")
    parts = (
        _with_context(soul, files.get("soul.md", "")),
        baseline,
        lessons and f"## Lessons Learned\n{lessons}",
        read_text(files.get("agents.md")),
        read_text(shared.get("agents.md")),
    )
    # The patch comes last, so that what an agent has learned cannot override what a person wrote.
    layers = (soul, baseline, patch)
    return Persona(
        "\n\n".join(filter(None, parts)),
        read_text(files.get("memory.md")),
        " ".join(headings.get("name", "").split()),
        tuple(rule for layer in layers for rule in mappings(layer, "rules of engagement")),
        tuple(verb for layer in layers for verb in mappings(layer, "verb mapping")),
    )


def _with_context(soul: str, soul_path: str) -> str:
    """Under `## Context`, the first link to a text file stands for that file."""
    folder, taken, size = os.path.dirname(soul_path), {soul_path}, 0

    def content(link: re.Match[str]) -> str:
        nonlocal size
        if (path := os.path.join(folder, unquote(link[1]))) in taken or not os.path.isfile(path):
            return link[0]
        taken.add(path)
        if (size := size + len(text := read_text(path))) > SIZE_LIMIT:
            raise SettingsError(f"The files that {soul_path} links to are over {SIZE_LIMIT // 2**20} MB. Link fewer.")
        return text

    pieces, position = [], 0
    for start, end in (section.span for section in sections(soul) if section.title == "context"):
        pieces += [soul[position:start], _LINK.sub(content, soul[start:end])]
        position = end
    return "".join(pieces) + soul[position:]
