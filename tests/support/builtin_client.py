"""Drives the built-in agent through the official ACP SDK, which also validates what the agent sends."""

import asyncio
import functools
import os
import sys
from contextlib import asynccontextmanager

import acp
import pytest
from acp import schema
from pydantic import TypeAdapter

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
CAPABILITIES = {"session": {"notices": {}}, "_meta": {"diploid/progress": True}}

_BLOCK = TypeAdapter(schema.TextContentBlock | schema.ImageContentBlock | schema.ResourceContentBlock)
_SERVER = TypeAdapter(schema.HttpMcpServer | schema.McpServerStdio)


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def synchronous(test):
    """Run an `async` test on a loop of its own."""
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


class Client:
    def __init__(self):
        self.updates, self.progress, self.permissions = [], [], []
        self.usage = None
        self.choice = "allow_once"  # None leaves a permission request open

    def observe(self, event):
        """The SDK drops `usage` from a prompt's response, so take it from the wire."""
        self.usage = (event.message.get("result") or {}).get("usage", self.usage)

    async def session_update(self, session_id, update, **_):
        self.updates.append(plain(update))

    async def ext_notification(self, method, params):
        assert method == "diploid/progress"
        self.progress.append(params)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.permissions.append(plain(tool_call))
        await until(lambda: self.choice)
        outcome = {"outcome": "cancelled"}
        for option in options:
            if option.kind == self.choice:
                outcome = {"outcome": "selected", "optionId": option.option_id}
        return schema.RequestPermissionResponse.model_validate({"outcome": outcome})

    async def new_session(self, *servers):
        servers = [_SERVER.validate_python(server) for server in servers]
        response = await self.connection.new_session(cwd=os.getcwd(), mcp_servers=servers)
        self.session_id = response.session_id
        return plain(response)["configOptions"][0]

    async def choose(self, model):
        response = await self.connection.set_config_option(config_id="model", session_id=self.session_id, value=model)
        return plain(response)["configOptions"][0]

    def ask(self, *blocks):
        """Start a turn, and forget the updates of the one before."""
        self.updates.clear()
        blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        prompt = [_BLOCK.validate_python(block) for block in blocks]
        return asyncio.create_task(self.connection.prompt(session_id=self.session_id, prompt=prompt))

    async def cancel(self, turn):
        await self.connection.cancel(session_id=self.session_id)
        assert (await asyncio.wait_for(turn, 3)).stop_reason == "cancelled"

    def all(self, kind):
        return [update for update in self.updates if update["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.all(kind))


@asynccontextmanager
async def running(engine, *servers, capabilities=CAPABILITIES, **variables):
    """A client with one session open."""
    client = Client()
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "DIPLOID_"))}
    async with acp.spawn_agent_process(
        client,
        *(sys.executable, "-m", "diploid_kernel.builtin", engine),
        env=inherited | {name: str(value) for name, value in variables.items()},
        transport_kwargs={"stderr": None},
        observers=[client.observe],
    ) as (client.connection, client.process):
        capabilities = schema.ClientCapabilities.model_validate(capabilities)
        client.agent = plain(await client.connection.initialize(1, client_capabilities=capabilities))
        client.option = await client.new_session(*servers)
        yield client


async def error_of(request):
    with pytest.raises(acp.RequestError) as caught:
        await request
    assert len(str(caught.value).splitlines()) <= 2
    return caught.value


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
