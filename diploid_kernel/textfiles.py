"""Text files that people write and we only read, as any editor or system may have saved them."""

import errno
import json
import os
from codecs import BOM_UTF8
from pathlib import Path

from .errors import SettingsError, UsageError

SIZE_LIMIT = 2 * 2**20


def typed_path(folder: Path, name: str) -> Path:
    """A path as someone has typed it. `~$draft.md` is a file's name, since no such user has a home."""
    try:
        path = folder / os.path.expanduser(name)
        path.lstat()
    except (OSError, ValueError) as error:
        if not isinstance(error, OSError) or error.errno == errno.ENAMETOOLONG:
            raise UsageError(f"{name[:60]!r} is too long for a path, or has a character that none can have.") from None
    return path


def as_utf8(content: bytes) -> bytes:
    """Lines of JSON without a BOM, also from the UTF-16 that PowerShell writes. Damage stays within its line."""
    if (encoding := json.detect_encoding(content)).startswith("utf-8"):
        return content.removeprefix(BOM_UTF8)
    return content.decode(encoding, "replace").encode()


def listing(folder: str | os.PathLike[str]) -> dict[str, str]:
    """A folder's entries, as paths by their names in lower case. Paths are strings, since each turn asks."""
    try:
        return {name.lower(): f"{folder}{os.sep}{name}" for name in sorted(os.listdir(folder), reverse=True)}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise SettingsError(f"Cannot read {folder}: {error.strerror}.") from None


def read_text(path: str | None) -> str:
    """Empty if there is no path. It is read afresh, since a file's time can miss a quick edit."""
    if path is None:
        return ""
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > SIZE_LIMIT:
                raise SettingsError(f"{path} is over {SIZE_LIMIT // 2**20} MB, too large for a prompt. Shorten it.")
            data = file.readall()
        text = data.decode(json.detect_encoding(data))  # UTF-8, or UTF-16 as PowerShell writes it
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SettingsError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return "\n".join(text.splitlines()).strip()
