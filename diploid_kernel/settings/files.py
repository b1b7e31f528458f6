"""Finds, reads and trusts diploid.yaml files."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import SettingsError
from ..home import home, write_private
from .schema import parse

NAME = "diploid.yaml"
SIZE_LIMIT = 256 * 1024


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    content: bytes

    @classmethod
    def read(cls, path: str) -> "SettingsFile | None":
        try:
            with open(path, "rb") as file:
                content = file.read(SIZE_LIMIT + 1)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
        if len(content) > SIZE_LIMIT:
            raise SettingsError(f"{path} is over {SIZE_LIMIT // 1024} KB, too large for a settings file.")
        return cls(Path(path), content)

    @property
    def text(self) -> str:
        """With the line ends that YAML reads, so that no line can hide from whoever trusts it."""
        text = self.content.decode(json.detect_encoding(self.content))
        # A rule that is pasted from a web page with no-break spaces would never match.
        return "\n".join(text.replace("\xa0", " ").splitlines())

    @property
    def values(self) -> dict[str, Any]:
        return _values(self)

    @property
    def trusted(self) -> bool:
        return self.path == home() / NAME or self._trust_marker.exists()

    def trust(self) -> None:
        write_private(self._trust_marker, os.fsencode(self.path))

    @property
    def _trust_marker(self) -> Path:
        """Of its own folder, where its plugins and commands are found, even if it is a link to another's file."""
        digest = hashlib.sha256(os.fsencode(self.path.parent.resolve() / NAME) + b"\0" + self.content)
        return home() / "trusted" / digest.hexdigest()


def user_file() -> SettingsFile | None:
    return SettingsFile.read(os.path.join(home(), NAME))


def project_file(folder: Path) -> SettingsFile | None:
    return next(project_files(folder), None)


def project_files(folder: Path) -> Iterator[SettingsFile]:
    """The nearest first."""
    return filter(None, map(SettingsFile.read, filter(os.path.isfile, _places(folder))))


@lru_cache(maxsize=8)
def _places(folder: Path) -> list[str]:
    return [os.path.join(place, NAME) for place in (folder, *folder.parents)]


@lru_cache(maxsize=8)
def _values(file: SettingsFile) -> dict[str, Any]:
    import yaml

    from ..plain_yaml import PlainLoader

    class Loader(PlainLoader):
        def construct_scalar(self, node: Any) -> Any:
            if node.tag.startswith("!"):
                raise SettingsError(
                    f"{file.path}, line {node.start_mark.line + 1}: put text that starts with ! in quotes."
                )
            return super().construct_scalar(node)

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            keys = Counter(key.value.lower() for key, _ in node.value if isinstance(key.value, str))
            if repeated := next((key for key, times in keys.items() if times > 1), None):
                raise SettingsError(f"{file.path} sets {repeated} twice. Keep one, or merge them.")
            return super().construct_mapping(node, deep)

    try:
        return parse(yaml.load(file.text, Loader) or {}, str(file.path))
    except yaml.MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = " Indent and separate with plain spaces." * ("\t" in file.text)
        raise SettingsError(f"{file.path}{where} is not valid YAML: {error.problem}.{advice}") from None
    except (yaml.YAMLError, UnicodeDecodeError):
        raise SettingsError(f"{file.path} is not UTF-8 text. Save it again as UTF-8.") from None
    except RecursionError:
        raise SettingsError(f"{file.path} is nested too deeply for a settings file.") from None
