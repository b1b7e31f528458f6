"""An identity: a folder of its own, and the folder that its persona is read from."""

import json
import os
from contextlib import suppress
from pathlib import Path

from ..errors import SettingsError, UsageError
from ..home import home, write_private
from ..journal.journal import identity_folder
from ..textfiles import listing, read_text
from .persona import FILES, SHARED, Persona, read_persona

_CARD = "identity.json"


class Identity:
    def __init__(self, name: str) -> None:
        if name.lower() == SHARED:
            raise UsageError(f"{name} names the folder that all identities read. Choose another name.")
        self.name = name
        self.folder = identity_folder(name)
        self._card = str(self.folder / _CARD)

    @property
    def source(self) -> Path:
        """Where its persona is: the folder that its card names, else one that bears its name."""
        if linked := _read_card(self._card).get("persona"):
            if not (place := self.folder / Path(linked).expanduser()).is_dir():
                raise SettingsError(f"The persona of {self.name} was in {place}, which is gone. Correct {self._card}.")
            return place
        # A folder that was copied here by hand may have a name that we would spell otherwise.
        if self.folder.name != self.name and os.path.isdir(copy := self.folder.parent / self.name):
            return copy if self.name in os.listdir(self.folder.parent) else self.folder
        return self.folder

    def persona(self) -> Persona:
        return read_persona(self.source, self.folder)

    @property
    def patch(self) -> Path:
        """Where approved lessons go. A persona's folder elsewhere is never written to."""
        return Path(listing(self.folder).get("soul.patch.md") or self.folder / "SOUL.patch.md")

    @property
    def has_persona(self) -> bool:
        return bool(listing(self.source).keys() & FILES)

    def create(self, source: Path | None = None) -> None:
        """With a persona that stays where it is, or with a first line of one to edit."""
        try:
            if source:
                write_private(Path(self._card), json.dumps({"name": self.name, "persona": str(source)}).encode())
            else:
                write_private(self.source / "SOUL.md", f"Your name is {self.name}.\n".encode(errors="replace"))
        except OSError as error:
            raise UsageError(f"Cannot write in {self.folder}: {error.strerror}.") from None
        self.register()

    def register(self) -> None:
        """Keep a name that its folder cannot spell."""
        if self.folder.name != self.name and not os.path.exists(self._card):
            with suppress(OSError):  # a full disk is the journal's to report
                write_private(Path(self._card), json.dumps({"name": self.name}).encode())


class Understudy(Identity):
    """It has another's persona, or none, and a folder that never exists."""

    def __init__(self, name: str, persona: str = "") -> None:
        super().__init__(name)
        self.folder, self._persona = home() / "nowhere" / "nobody", Persona(persona)

    @property
    def source(self) -> Path:
        return self.folder

    def persona(self) -> Persona:
        return self._persona

    def register(self) -> None: ...


def identity_names() -> list[str]:
    names = {"default"}
    for folder in filter(os.path.isdir, (home() / "identities").glob("*")):
        name = os.path.basename(folder)
        with suppress(SettingsError):  # it is reported when that identity is used
            name = _read_card(os.path.join(folder, _CARD)).get("name", name)
        names.add(name)
    return sorted(name for name in names if name.lower() != SHARED and not name.startswith("."))


def _read_card(path: str) -> dict[str, str]:
    if not os.path.exists(path):
        return {}
    with suppress(ValueError):
        card = json.loads(read_text(path))
        if isinstance(card, dict) and all(isinstance(value, str) for value in card.values()):
            return card
    raise SettingsError(f'{path} must be JSON such as {{"name": "ada", "persona": "/a/folder"}}.')
