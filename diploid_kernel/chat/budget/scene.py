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
from .table import BLOCKS, Block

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
    texts: dict[str, str]  # by block
    told: dict[str, str]  # what the session has once it has these: a digest for each block or piece


def news(scene: Scene, told: Mapping[str, str]) -> News:
    found = News({}, dict(told))
    for block in BLOCKS.values():
        cap = scene.budget.cap(block.name)
        written = block.write(scene, cap) if cap else ""
        if written is not None and (lines := _lines(scene, block, written, cap, found.told)):
            found.texts[block.name] = "\n".join(lines)
    return found


def fingerprint(text: str, cap: int) -> str:
    return text_digest(text if len(text) <= cap else f"{cap} {text}")


def _lines(scene: Scene, block: Block, written: str | Mapping[str, str], cap: int, told: dict[str, str]) -> list[str]:
    name = block.name
    if isinstance(written, str):
        pieces = {name: written} if written else {}
    else:
        pieces = {f"{name} {key}": text for key, text in written.items()}
    lines = []
    for key, text in pieces.items():
        if text and told.get(key) != (digest := fingerprint(text, cap)):
            replaces = f"(This replaces the earlier {key}.)\n" * (key in told and block.sent == "standing")
            lines.append(replaces + scene.fitted(name, text, cap))
            if block.sent != "always":
                told[key] = digest
    if lines and block.heading:
        lines.insert(0, block.heading)
    if block.sent == "standing":
        for key in [key for key in told if key.startswith(name) and key.partition(" ")[0] == name]:
            if key not in pieces:
                lines.append(f"The earlier {key} no longer applies.")
                del told[key]
    return lines


@lru_cache(maxsize=64)
def _masked(masker: Masker, text: str) -> str:
    return masker.data(text)
