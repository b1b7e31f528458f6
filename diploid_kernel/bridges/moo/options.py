"""What may stand under `bridges: moo:`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import SettingsError
from ...rpc import Json
from ...settings import values


def _fingerprints(value: Any) -> list[str]:
    found = [re.search(r"SHA256:[A-Za-z\d+/]{43}(?![A-Za-z\d+/])", each) for each in values.texts(value)]
    if not all(found):
        raise ValueError("must be a fingerprint as `ssh-keygen -l` prints it: SHA256: and 43 characters.")
    return [match[0] for match in found if match]


def _no_password(value: Any) -> None:
    raise ValueError("does not belong in a settings file. Put it in the environment variable MOO_PASSWORD.")


PARSERS: dict[str, values.Parser] = {
    **dict.fromkeys(("host", "user", "key", "identity"), values.text),
    **dict.fromkeys(("command_seconds", "call_seconds", "idle_seconds"), values.seconds),
    **dict.fromkeys(("calls_alone", "calls_per_day"), values.at_least(0, "model calls")),
    "engine": values.command_line,
    "model": values.text,
    "port": values.port,
    "host_key": _fingerprints,
    "password": _no_password,
    "window": values.at_least(1, "lines"),
    "forbid": values.texts,
}


@dataclass(frozen=True)
class Options:
    host: str
    user: str
    port: int = 8022
    host_key: Sequence[str] = ()
    key: str = ""
    identity: str = "moo"  # not the user's own, whose memories a stranger could talk it into reciting
    engine: str = ""
    model: str = ""
    window: int = 50
    command_seconds: float = 1
    call_seconds: float = 5
    idle_seconds: float = 60
    calls_alone: int = 10
    calls_per_day: int = 200
    forbid: Sequence[str] = ("@password", "@add-key", "@remove-key", "@eval", "@quit", "quit")

    @classmethod
    def of(cls, parsed: Json) -> "Options":
        if missing := " and ".join(name for name in ("host", "user") if not parsed.get(name)):
            raise SettingsError(f"The moo bridge needs {missing}, under `bridges: moo:` in diploid.yaml.")
        return cls(**{name: value for name, value in parsed.items() if name in cls.__dataclass_fields__})

    @property
    def place(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def player(self) -> str:
        return f"{self.user}@{self.place}"
