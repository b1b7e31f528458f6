"""Text files that people write and we only read, as any editor or system may have saved them."""

import json
import os

from .errors import SettingsError

SIZE_LIMIT = 2 * 2**20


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
