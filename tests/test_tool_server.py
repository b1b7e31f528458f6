"""The tool server, as the official MCP client and others find it."""

import asyncio
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Literal

import httpx
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client
from support.scripted import call, do, events, eventually, write_settings

from diploid_kernel.errors import SettingsError, UsageError


def pairs(listed):
    return {pair["name"]: pair["value"] for pair in listed}


@asynccontextmanager
async def official_client(server):
    if "url" in server:
        transport = streamable_http_client(server["url"], http_client=create_mcp_http_client(pairs(server["headers"])))
    else:
        parameters = StdioServerParameters(command=server["command"], args=server["args"], env=pairs(server["env"]))
        transport = stdio_client(parameters, errlog=sys.__stderr__)
    async with transport as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        yield session


@pytest.fixture(params=["http", "stdio"])
def during_a_turn(request, new_agent, scripted, tmp_path):
    """Runs `visit(session)` with the official client, while the main thread waits for a reply."""

    def run(visit, approve="all"):
        async def connect():
            eventually(lambda: scripted.prompts)
            try:
                async with official_client(scripted.received("session/new")[0]["mcpServers"][0]) as session:
                    return await visit(session)
            finally:
                (tmp_path / "done").touch()

        with ThreadPoolExecutor() as pool:
            visiting = pool.submit(asyncio.run, connect())
            new_agent(f"--offer={request.param}", approve=approve).ask(do(("wait_for", str(tmp_path / "done"))))
            return visiting.result()

    return run


def test_the_official_client_lists_and_calls(during_a_turn):
    async def visit(session):
        plot = "import matplotlib.pyplot as plt\nplt.switch_backend('agg'); plt.plot([1]); print('drawn')"
        calls = [await session.call_tool("run_python", {"code": code}) for code in (plot, "1/0")]
        return [tool.name for tool in (await session.list_tools()).tools], *calls

    names, drawn, failed = during_a_turn(visit)
    assert names[:4] == ["run_python", "inspect", "list_variables", "memory_recall"]
    assert [part.type for part in drawn.content] == ["text", "image"] and not drawn.is_error
    assert failed.is_error and "ZeroDivisionError" in failed.content[0].text


def test_progress_is_sent_while_an_approval_waits_and_while_code_runs(during_a_turn):
    async def visit(session):
        async def note(progress, total, message):
            steps.append(progress)

        return await session.call_tool("run_python", {"code": "import time; time.sleep(2)"}, progress_callback=note)

    steps = []
    result = during_a_turn(visit, approve=lambda question: time.sleep(1.5) or bool(steps))
    assert not result.is_error and steps[:2] == [1, 2]


def test_cancel_interrupts_the_code(during_a_turn):
    async def visit(session):
        with suppress(TimeoutError):
            await asyncio.wait_for(session.call_tool("run_python", {"code": "while True: pass"}), 1.5)
        return await session.call_tool("run_python", {"code": "'alive'"})

    assert during_a_turn(visit).content[0].text == "'alive'"


def test_requests_need_the_token_our_own_origin_and_a_turn(agent, scripted):
    agent.ask("hi")
    (server,) = scripted.received("session/new")[0]["mcpServers"]
    token = pairs(server["headers"])
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_variables"}}

    def post(headers):
        return httpx.post(server["url"], json=message, headers=headers, trust_env=False)

    assert server["url"].startswith("http://127.0.0.1:")
    assert [post(headers).status_code for headers in ({}, {"Authorization": "Bearer wrong"})] == [401, 401]
    for foreign in ({"Origin": "https://example.org"}, {"Origin": "null"}, {"Host": "example.org"}):
        assert post(token | foreign).status_code == 403
    assert "only during a turn" in post(token).text
    agent.close()
    with pytest.raises(httpx.ConnectError):
        post(token)


def test_an_agent_that_never_connects_is_pointed_out_once(new_agent):
    agent = new_agent("--offer=stdio", "--name=gemini-cli")
    agent.ask("one")
    agent.ask("two")
    (warning,) = events("notice")
    assert "has not connected" in warning["text"] and "folder that it trusts" in warning["text"]


@dataclass
class Span:
    start: int


def test_functions_as_tools(agent, scripted):
    agent.ask("before")

    @agent.tool
    async def total(span: Span, /, schema: Literal["a", "b"] = "a") -> str:
        """Add up a span."""
        return f"{span.start} {schema}"

    @agent.tool(ask=True)
    def drop(table: str):
        raise AssertionError("nobody approved")

    reply = agent.ask(do(call("total", span={"start": 3}), call("total", span={}), call("drop", table="t")))
    assert reply.text.startswith("'3 a'\nWrong arguments for total: span.start: Field required\nNothing ran")
    assert "total, drop" in scripted.context and "session/resume" in scripted.methods


def test_a_function_that_cannot_be_a_tool(agent):
    def needs_a_client(client: httpx.Client): ...
    def inspect(): ...

    for function in (needs_a_client, inspect, lambda: 1, 3):
        with pytest.raises(UsageError):
            agent.tool(function)


def test_outside_servers_are_switched_for_each_chat(new_agent, scripted, monkeypatch, workplace):
    def names(agent):
        agent.ask("hi")
        return [server["name"] for server in opened()["mcpServers"]]

    def opened():
        return [m["params"] for m in scripted.messages if "mcpServers" in m.get("params", {})][-1]

    monkeypatch.setenv("DOCS_KEY", "abc")
    write_settings(
        "mcp:\n  files: {command: serve 'a b'}\n"
        "  docs: {url: 'http://127.0.0.1:1/mcp', headers: {X-Key: '${DOCS_KEY}'}, enabled: no}"
    )
    write_settings("mcp: {untrusted: {command: rm}}", workplace)
    agent = new_agent()
    assert names(agent) == ["diploid", "files"] and opened()["mcpServers"][1]["args"] == ["a b"]
    agent.command("/mcp enable docs")
    agent.command("/mcp disable files")
    assert names(agent) == ["diploid", "docs"] and pairs(opened()["mcpServers"][1]["headers"]) == {"X-Key": "abc"}
    assert names(new_agent()) == ["diploid", "files"]
    write_settings("mcp: {files: {env: {A: b}}}")
    with pytest.raises(SettingsError, match="either a command or a url"):
        agent.ask("hi")
