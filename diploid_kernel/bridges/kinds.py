"""Each bridge's class, and what the settings say of it."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..errors import BridgeError, SettingsError, UsageError, suggest
from ..rpc import Json
from ..settings.schema import BRIDGES, Settings

if TYPE_CHECKING:
    from .bridge import Bridge


def kind(name: str) -> "type[Bridge]":
    if name not in BRIDGES:
        raise UsageError(f"There is no bridge {name}. {suggest(name, BRIDGES)}")
    try:
        found: type[Bridge] = import_module(f".{name}", __package__).BRIDGE
    except ModuleNotFoundError as error:
        advice = 'In a clone of diploid-kernel, run: pip install ".[bridges]"'
        raise BridgeError(f"The {name} bridge needs the package {error.name}. {advice}") from None
    return found


def configured(settings: Settings) -> dict[str, Json]:
    """Their options as written. None starts beside a project's that are ignored, since it may be one of those."""
    if "bridges" in settings.withheld:
        advice = "Read it, then run `%agent /trust` or `diploid trust`."
        raise SettingsError(f"{settings.project_file} sets up bridges, and is not trusted yet. {advice}")
    return dict(settings.bridges)


def check(settings: Settings) -> None:
    """Raise for a wrong option of any bridge. Loading the settings does not, as it would import every library."""
    for name, given in configured(settings).items():
        kind(name).parsed(given)
