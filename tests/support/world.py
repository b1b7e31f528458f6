"""A small text world behind a real SSH server on loopback, and the settings that lead to it."""

import json
from contextlib import suppress

import asyncssh

from diploid_kernel.loop import background_loop, submit

from .scripted import identity, write_file, write_settings

PASSWORD = "open sesame 1001"
PROMPT = b"\x1b[32m>>> \x1b[0m\xff\xf9"
QUICK = {"command_seconds": 0.01, "call_seconds": 0.01}


def moo_options(world):
    return {"host": "127.0.0.1", "port": world.port, "user": "ada", "host_key": world.fingerprint} | QUICK


def set_up(world, soul="", more="", **options):
    options = moo_options(world) | options
    write_settings(f"bridges:\n  moo: {json.dumps(options)}\n{more}")
    write_file(identity(options.get("identity", "moo")) / "SOUL.md", soul)


def answer(path, text, *steps):
    """Have the scripted agent, started with `--replies path`, say this whenever it is asked about the world."""
    draft = write_file(path.with_suffix(".draft"), json.dumps({"In the world": [*steps, ("say", text)]}))
    draft.replace(path)
    return "--replies", str(path)


class World:
    """`answers` are what it says to a command."""

    def __init__(self):
        self.commands, self.passwords, self.answers, self.players = [], [], {}, []
        self.greeting, self.user_key, self.port = b"", asyncssh.generate_private_key("ssh-ed25519"), 0
        self._connections = []
        self.change_key()

    def __enter__(self):
        self.open()
        return self

    def __exit__(self, *details):
        self.close()

    def change_key(self):
        self._key = asyncssh.generate_private_key("ssh-ed25519")
        self.fingerprint = self._key.get_fingerprint()

    def open(self):
        submit(self._listen()).result()

    def close(self):
        submit(self._close()).result()

    def tell(self, text):
        background_loop().call_soon_threadsafe(self.players[-1].stdout.write, f"{text}\r\n".encode())

    async def _listen(self):
        world = self

        class Door(asyncssh.SSHServer):
            def connection_made(self, connection):
                world._connections.append(connection)

            def password_auth_supported(self):
                return True

            public_key_auth_supported = password_auth_supported

            def validate_password(self, user, password):
                world.passwords.append(password)
                return password == PASSWORD

            def validate_public_key(self, user, key):
                return key.public_data == world.user_key.public_data

        options = {"server_host_keys": [self._key], "process_factory": self._serve, "encoding": None}
        self._server = await asyncssh.create_server(Door, "127.0.0.1", self.port, line_editor=False, **options)
        self.port = self._server.get_port()

    async def _close(self):
        self._server.close()
        for connection in self._connections:
            connection.abort()
        await self._server.wait_closed()

    async def _serve(self, process):
        self.players.append(process)
        process.stdout.write(b"\xff\xfb\xc9\xff\xfd\x18" + self.greeting + PROMPT)
        with suppress(asyncssh.Error, OSError):
            while line := await process.stdin.readline():
                self.commands.append(command := line.decode().removesuffix("\n"))
                said = self.answers.get(command, "")
                process.stdout.write(said if isinstance(said, bytes) else f"{said}\r\n".encode() + PROMPT)
        self.players.remove(process)
