"""Signed webhooks: checks those that arrive, and sends ours."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ...errors import BridgeError, DiploidError, SettingsError
from ...journal.file import parse
from ..peers import signing
from ..peers.calling import Declined, Unreachable, fetch, refusal
from ..web import JsonHandler, status_of
from .envelope import WINDOW, Envelope, signed_part, signed_request

if TYPE_CHECKING:
    from .bridge import Mesh

PATHS = ("/mesh/receive", "/plugins/openclaw-mesh/webhook")
PAUSES = (1.0, 2.0)  # before each further attempt
_LARGEST_BODY = 2 * 2**20


class Receiver(JsonHandler):
    def initialize(self, mesh: "Mesh") -> None:
        self._mesh = mesh

    def post(self) -> None:
        try:
            envelope = self._verified()
            status = "accepted" if self._mesh.receive(envelope) else "duplicate"
        except ValueError as error:
            self._refuse(400, str(error))
        except SettingsError as error:  # its words name our files, and nobody has proved who they are yet
            self._mesh.note(str(error))
            self._refuse(500, "The vault's entry for the sender cannot be read.")
        except DiploidError as error:
            self._refuse(status_of(error), str(error))
        else:
            self.send({"status": status, "delivery_id": envelope.id}, 202)

    def _verified(self) -> Envelope:
        headers, body, mesh = self.request.headers, self.request.body, self._mesh
        if len(body) > _LARGEST_BODY:
            raise ValueError(f"The body is over {_LARGEST_BODY // 2**20} MB.")
        if not _is_recent(timestamp := headers.get("X-Mesh-Timestamp", "")):
            raise ValueError(f"X-Mesh-Timestamp must be within {WINDOW} seconds of this machine's clock.")
        signer, text = map((parse(body) or {}).get, ("from", "text"))
        if not isinstance(signer, str) or not isinstance(text, str):
            raise ValueError('The body must be a JSON object with "from" and "text".')
        if not (peer := mesh.vault.find(signer)):
            raise ValueError(f"No key is pinned for {signer[:128]}. The user can pin it with /bridge mesh sync or add.")
        if not signing.is_signed(peer.key, headers.get("X-Mesh-Signature"), [signed_part(timestamp, body)]):
            raise ValueError(f"The signature is not that of {peer.name}.")
        envelope = Envelope.parse(text)
        if envelope.sender.lower() != peer.name:
            raise ValueError(f"The envelope is from {envelope.sender}, but {peer.name} has signed it.")
        if envelope.recipient.lower() != mesh.own_name:
            raise ValueError(f"The envelope is for {envelope.recipient}, and this is {mesh.own_name}.")
        return envelope

    def _refuse(self, status: int, reason: str) -> None:
        self._mesh.note(f"Refused a message. {reason}")
        self.send({"status": "rejected" if status == 400 else "error", "reason": reason}, status)


async def post(envelope: Envelope, url: str, key: signing.PrivateKey) -> None:
    """Each attempt has the same id, by which the peer knows a repeat."""
    body, headers = signed_request(envelope, key)
    for pause in (0, *PAUSES):
        await asyncio.sleep(pause)
        try:
            status, answer = await fetch("POST", url, body, headers)
        except Unreachable as error:
            failure: BridgeError = error
            continue
        if (status // 100 == 2 and answer) or str(answer.get("reason")).startswith("Replay:"):
            return
        failure = refusal(envelope.recipient, "the message", status, answer)
        if isinstance(failure, Declined):
            break
    raise failure


def _is_recent(timestamp: str) -> bool:
    with suppress(ValueError):
        return abs(time.time() - float(timestamp)) <= WINDOW
    return False
