"""The openai engine's tool calls, against MCP servers built on the official SDK."""

import re
import sys
from contextlib import asynccontextmanager, nullcontext

import psutil
import pytest
from support import builtin_mcp
from support.builtin_client import running, synchronous, until
from support.builtin_mcp import PNG, over_http, tools
from support.builtin_servers import completions, delta, document, events
from support.model import MockModel, call

from diploid_kernel.builtin.openai.session import MAX_ROUNDS

STDIO = {
    "name": "kit",
    "command": sys.executable,
    "args": ["-P", builtin_mcp.__file__],
    "env": [{"name": "GIVEN", "value": "yes"}],
}
TRANSPORTS = {
    "sse": lambda: over_http(tools()),
    "json": lambda: over_http(tools(), json_response=True),
    "stdio": lambda: nullcontext(STDIO),
}
ADD = ("add", {"a": 2, "b": 3})


@asynccontextmanager
async def engine(server, **variables):
    with MockModel() as model:
        async with (
            server as entry,
            running("openai", entry, OPENAI_BASE_URL=f"{model.url}/v1", **variables) as client,
        ):
            yield client, model


@asynccontextmanager
async def scripted(answer):
    with completions(answer) as (settings, bodies):
        async with over_http(tools()) as entry, running("openai", entry, **settings) as client:
            yield client, bodies


def calling(*calls):
    """With no index, as some servers send them."""
    parts = [{"id": f"id{n}", "function": {"name": c[0], "arguments": c[1]}} for n, c in enumerate(calls)]
    return events(delta(reasoning_content="Let me see"), delta("tool_calls", tool_calls=parts))


def statuses(client):
    return [update["status"] for update in client.all("tool_call_update")]


@pytest.mark.parametrize("transport", TRANSPORTS)
@synchronous
async def test_calls_are_announced_approved_run_and_can_be_cancelled(transport, tmp_path):
    async with engine(TRANSPORTS[transport]()) as (client, model):
        await client.ask(call(ADD, ("plot", {})))

        announced = client.all("tool_call")
        assert [(c["name"], c["rawInput"]) for c in announced] == [
            ("mcp__kit__add", {"a": 2, "b": 3}),
            ("mcp__kit__plot", {}),
        ]
        assert [c["toolCallId"] for c in client.permissions] == [c["toolCallId"] for c in announced]
        assert statuses(client) == ["in_progress", "completed"] * 2
        assert client.all("tool_call_update")[-1]["content"][0]["content"]["data"] == PNG
        assert client.text() == "Results: 5\n[image]"
        assert client.usage["inputTokens"] == 3 * 11
        assert model.requests[-1].images == [PNG]
        assert model.requests[0].tools[0].schema["required"] == ["a", "b"]

        waiting = tmp_path / "waiting"
        turn = client.ask(call(("wait", {"path": str(waiting)})))
        await until(waiting.exists)
        await client.cancel(turn)
        await until(lambda: not waiting.exists(), 5)
        assert statuses(client) == ["in_progress", "failed"]

        await client.ask(call(ADD))
        assert client.text() == "Results: 5"


@synchronous
async def test_a_denied_call_does_not_run(tmp_path):
    async with engine(over_http(tools())) as (client, _):
        client.choice = "reject_once"
        await client.ask(call(("wait", {"path": str(tmp_path / "ran")})))

    assert "denied" in client.text()
    assert statuses(client) == ["failed"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("by_answer", [False, True])
@synchronous
async def test_a_cancel_at_the_permission_request_leaves_a_result_for_every_call(by_answer):
    responses = iter([calling(("plot", "{}"), ("plot", "{}")), events(delta("stop", content="Hi"))])
    async with scripted(lambda _: next(responses)) as (client, bodies):
        client.choice = "cancelled" if by_answer else None
        turn = client.ask("Plot twice")
        await until(lambda: client.permissions)
        if not by_answer:
            await client.cancel(turn)
        assert (await turn).stop_reason == "cancelled"
        await client.ask("Go on")

    messages = bodies[-1]["messages"]
    assert [m["role"] for m in messages] == ["user", "assistant", "tool", "tool", "assistant", "user"]
    assert [m["tool_call_id"] for m in messages[2:4]] == [c["id"] for c in messages[1]["tool_calls"]]


@synchronous
async def test_mistakes_go_back_to_the_model():
    mistakes = [("add", '{"a": 1,'), ("add", "[1]"), ("subtract", "{}"), ("add", '{"a": 1}')]
    responses = iter([calling(*mistakes), events(delta("stop", content="Sorry"))])
    async with scripted(lambda _: next(responses)) as (client, bodies):
        assert (await client.ask("Add")).stop_reason == "end_turn"

    _, request, *results = bodies[-1]["messages"]
    expected = ["valid JSON object", "valid JSON object", "no tool subtract", "Field required"]
    assert all(words in result["content"] for words, result in zip(expected, results, strict=True))
    assert request["tool_calls"][0]["function"]["arguments"] == "{}"
    assert request["reasoning_content"] == "Let me see"
    assert statuses(client).count("failed") == 4
    assert len(client.permissions) == 1


@synchronous
async def test_a_model_that_never_stops_calling_is_stopped():
    async with scripted(lambda _: calling(("missing", "{}"))) as (client, bodies):
        assert (await client.ask("Go")).stop_reason == "max_turn_requests"

    assert len(bodies) == len({update["toolCallId"] for update in client.all("tool_call")}) == MAX_ROUNDS


@synchronous
async def test_a_model_that_rejects_tools_still_chats():
    def answer(body):
        if "tools" in body:
            return document({"error": {"message": "m does not support tools"}}, 400)
        return events(delta("stop", content="Hi"))

    async with scripted(answer) as (client, _):
        await client.ask("Hello")

    assert client.text() == "Hi"
    assert "without tools" in client.all("notice")[0]["title"]


@synchronous
async def test_tools_are_listed_again_for_each_prompt_under_names_that_the_api_allows():
    server = tools()
    async with engine(over_http(server)) as (client, model):
        await client.ask("Hello")
        server.add_tool(lambda: "dotted", name="a.b")
        server.add_tool(lambda: "plain", name="a_b")
        await client.ask(call(("a_b", {})))

    names = [tool.name for tool in model.requests[-1].tools]
    assert len(set(names)) == len(model.requests[0].tools) + 2
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
    assert client.all("tool_call")[0]["name"] == "mcp__kit__a.b"
    assert client.text() == "Results: dotted"


@synchronous
async def test_a_stdio_server_gets_no_key_is_restarted_after_a_crash_and_ends_with_the_engine():
    async with engine(nullcontext(STDIO), OPENAI_API_KEY="dummy") as (client, _):
        await client.ask(call(("crash", {})))
        assert "the server has exited" in client.text()
        await client.ask(call(("getenv", {"name": "GIVEN"}), ("getenv", {"name": "OPENAI_API_KEY"})))
        assert client.text() == "Results: yes\nunset"
        [server] = psutil.Process(client.process.pid).children()

    await until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE, 5)


@synchronous
async def test_servers_that_fail_are_reported_and_the_chat_goes_on(tmp_path):
    with MockModel() as model:
        missing = STDIO | {"command": str(tmp_path / "missing")}
        wrong = {"type": "http", "name": "web", "url": model.url, "headers": []}
        async with running("openai", missing, wrong, OPENAI_BASE_URL=f"{model.url}/v1") as client:
            await client.ask("Hello")

    first, second = (notice["title"] for notice in client.all("notice"))
    assert "did not start" in first
    assert "HTTP 404" in second
    assert client.text() == "OK"
