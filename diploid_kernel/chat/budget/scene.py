"""What the blocks of one prompt are written from, and how they become the text that a session still lacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from ...acp.engine import Engine
from ...identity.persona import Persona
from ...journal.turn import Turn
from ...masking import Masker
from ...wording import clip
from ...workspace.digests import text_digest
from ..recall import Recalled
from .budget import Budget
from .table import BLOCKS, Block, Told

if TYPE_CHECKING:
    from ...skills.catalogue import Catalogue
    from ..chat import Chat

_CUT_MARK = 40  # characters


@dataclass
class Scene:
    chat: "Chat"
    engine: Engine
    masker: Masker
    budget: Budget
    message: str = ""
    recalled: Recalled = field(default_factory=Recalled)
    earlier: Turn | None = None  # the turn before
    known: Turn | None = None  # the last that the engine's session has
    notes: list[str] = field(default_factory=list)  # for the model
    notices: list[str] = field(default_factory=list)  # for the user

    @cached_property
    def persona(self) -> Persona:
        return self.chat.mind.identity.persona()

    @cached_property
    def catalogue(self) -> "Catalogue":
        return self.chat.skills.catalogue()

    def masked(self, text: str) -> str:
        """For a file of the user's, in which a secret may be known only by its label."""
        return _masked(self.masker, text)

    def fitted(self, name: str, text: str, cap: int) -> str:
        text = self.masker.text(text)
        if len(text) <= cap:
            return text
        advice = f"Shorten it, or raise budget.caps.{name}."
        self.notices.append(f"The {name} block is cut from {len(text):,} to {cap:,} characters. {advice}")
        return clip(text, max(cap - _CUT_MARK, 0))


@dataclass
class News:
    texts: dict[str, str] = field(default_factory=dict)  # by block
    changes: Told = field(default_factory=dict)  # an empty digest is for a piece that is gone

    def add_to(self, told: Told, *, is_sure: bool) -> None:
        """Until its turn has ended well, a session may or may not have the news."""
        for name, changes in self.changes.items():
            pieces = told.setdefault(name, {})
            for key, digest in changes.items():
                pieces[key] = digest if is_sure else "?"
                if not pieces[key]:
                    del pieces[key]


def news(scene: Scene, told: Told) -> News:
    found = News()
    for name, block in BLOCKS.items():
        cap = scene.budget.cap(name)
        written = block.write(scene, cap) if cap else ""
        if written is None or not (written or told.get(name)):
            continue
        pieces = written if not isinstance(written, str) else {"": written} if written else {}
        lines, changes = _differences(scene, block, pieces, cap, told.get(name, {}))
        if lines:
            found.texts[name], found.changes[name] = "\n".join(lines), {} if block.sent == "always" else changes
    return found


def fingerprint(text: str, cap: int) -> str:
    return text_digest(text if len(text) <= cap else f"{cap} {text}")


def _differences(
    scene: Scene, block: Block, pieces: Mapping[str, str], cap: int, has: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    def label(key: str) -> str:
        return f"{block.name} {key}".strip()

    lines, changes = [], {}
    for key, text in pieces.items():
        if text and has.get(key) != (digest := fingerprint(text, cap)):
            replaces = f"(This replaces the earlier {label(key)}.)\n" if key in has and block.sent == "standing" else ""
            lines.append(replaces + scene.fitted(block.name, text, cap))
            changes[key] = digest
    if lines and block.heading:
        lines.insert(0, block.heading)
    for key in sorted(has.keys() - pieces.keys()) if block.sent == "standing" else ():
        lines.append(f"The earlier {label(key)} no longer applies.")
        changes[key] = ""
    return lines, changes


@lru_cache(maxsize=64)
def _masked(masker: Masker, text: str) -> str:
    return masker.data(text)
