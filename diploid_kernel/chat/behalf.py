"""The user goes on with what a sender began. They are asked, but their own policy does not carry over."""

from typing import TYPE_CHECKING, Any, cast

from .request import Audience
from .sender import Sender

if TYPE_CHECKING:
    from ..errand import Errand


def on_behalf(audience: Audience, label: str) -> Audience:
    if audience.sender or not label:
        return audience
    name, _, bridge = label.rpartition(" via ")
    return cast(Audience, _OnBehalf(audience, Sender(name, bridge)))


class _OnBehalf:
    def __init__(self, audience: Audience, sender: Sender) -> None:
        self._audience, self.sender = audience, sender

    def __getattr__(self, name: str) -> Any:
        return getattr(self._audience, name)

    def sequel(self, *, text: bool = True) -> "Errand":
        errand = self._audience.sequel(text=text)
        errand.sender = self.sender
        return errand
