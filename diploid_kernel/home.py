"""The folder that holds all state, private to the user."""

import os
from pathlib import Path


def home() -> Path:
    if configured := os.environ.get("DIPLOID_HOME"):
        return Path(configured).expanduser().absolute()
    from jupyter_core.paths import jupyter_data_dir

    return Path(jupyter_data_dir()) / "diploid"


def private_folder(folder: Path) -> Path:
    """Create a folder and its missing parents; `mkdir(parents=True)` would leave the parents readable."""
    if not folder.is_dir():
        private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`, so that only the user can read a new file."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that no reader sees half of it."""
    draft = private_folder(path.parent) / f".{os.urandom(8).hex()}"
    with open(draft, "wb", opener=open_private) as file:
        file.write(content)
    draft.replace(path)
