"""Opens the SSH session. The host key is checked before any password is sent."""

import logging
import os
from pathlib import Path

import asyncssh

from ...errors import BridgeError, SettingsError, Unavailable
from ...loop import aside, within
from .options import Options

PASSWORD, PASSPHRASE = "MOO_PASSWORD", "MOO_KEY_PASSPHRASE"
_TERMINAL = "xterm-256-basic"  # by which DjangoMOO knows a client that reads plain lines
_PATIENCE = 30
_KEEPALIVE = 15

# A notebook that logs at INFO would get a line for each step of a connection, in whichever cell runs.
if not (_log := logging.getLogger("asyncssh")).level:
    _log.setLevel(logging.WARNING)

Session = tuple[asyncssh.SSHClientConnection, "asyncssh.SSHClientProcess[bytes]"]


class _Pinned(asyncssh.SSHClient):
    def __init__(self, options: Options) -> None:
        self._options, self._offered = options, ""

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self._offered = key.get_fingerprint()
        return self._offered in self._options.host_key

    @property
    def refusal(self) -> str:
        place, line = self._options.place, f"`host_key: {self._offered}` under `bridges: moo:` in diploid.yaml"
        if not self._offered:
            return f"{place} shows a host certificate and no plain key. Ask its operator to offer the key alone."
        if self._options.host_key:
            advice = f"Someone may be posing as it. Only if its operator confirms the new key, put {line}."
            return f"The host key of {place} has changed, so nothing was sent to it. {advice}"
        return f"The host key of {place} is not trusted yet. Check it with the world's operator, then put {line}."


async def log_in(options: Options, folder: Path) -> Session:
    """Raises Unavailable if it is worth another try."""
    password = os.environ.get(PASSWORD) or None
    keys = [await aside(lambda: _read_key(folder / Path(options.key).expanduser()))] if options.key else None
    if not password and not keys:
        raise SettingsError(f"The moo bridge needs a password in the environment variable {PASSWORD}, or a `key` file.")
    client = _Pinned(options)
    try:
        return await within(_PATIENCE, _open(options, client, password, keys))
    except asyncssh.HostKeyNotVerifiable:
        raise BridgeError(client.refusal) from None
    except asyncssh.PermissionDenied:
        given = f"the key {options.key}" if keys else PASSWORD
        raise BridgeError(f"{options.place} refuses the login of {options.user}. Check the user and {given}.") from None
    except (OSError, ValueError, asyncssh.Error) as error:
        cause = str(error).rstrip(".") or "it does not answer"
        raise Unavailable(f"Cannot reach {options.place}: {cause}. Check the host and the port.") from None


async def _open(options: Options, client: _Pinned, password: str | None, keys: list[asyncssh.SSHKey] | None) -> Session:
    connection = await asyncssh.connect(
        options.host,
        options.port,
        username=options.user,
        password=password,
        client_keys=keys,
        client_factory=lambda: client,
        known_hosts=([], [], []),  # so that every key comes to `client`; None would accept any
        keepalive_interval=_KEEPALIVE,
        # None of the user's other SSH settings and credentials are for a game.
        config=None,
        agent_path=None,
        gss_host=None,
        x509_trusted_certs=None,
    )
    try:
        return connection, await connection.create_process(term_type=_TERMINAL, encoding=None, stderr=asyncssh.STDOUT)
    except BaseException:
        connection.abort()
        raise


def _read_key(path: Path) -> asyncssh.SSHKey:
    try:
        return asyncssh.read_private_key(path, os.environ.get(PASSPHRASE) or None)
    except (OSError, ValueError) as error:
        advice = f"`key` names a private key's file; its passphrase goes in {PASSPHRASE}."
        raise SettingsError(f"Cannot use the key {path}: {getattr(error, 'strerror', error)}. {advice}") from None
