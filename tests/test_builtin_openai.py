"""The openai engine as a chat: streaming, models, errors and servers that differ."""

import socket

import pytest
from support.builtin_client import IMAGE, PNG, error_of, running, synchronous, until
from support.builtin_servers import completions, delta, document, events, serving
from support.model import MockModel, fail, say, stall


@pytest.fixture
def model():
    with MockModel() as model:
        yield model


def engine(model, **variables):
    return running("openai", OPENAI_BASE_URL=f"{model.url}/v1/", **variables)


@synchronous
async def test_a_conversation_streams_with_its_key_context_image_and_usage(model):
    link = {"type": "resource_link", "name": "data", "uri": "file:///data.csv"}
    async with engine(model, OPENAI_API_KEY="dummy", HTTP_PROXY=model.url, NO_PROXY="") as client:
        await client.ask("Some context", link, IMAGE, say("One"))
        assert (await client.ask(say("Two and three"))).stop_reason == "end_turn"

    assert [update["content"]["text"] for update in client.updates] == ["Two", " and", " three"]
    assert client.usage == {"inputTokens": 11, "outputTokens": 7, "totalTokens": 18}
    request = model.requests[-1]
    assert [part.text for part in request.parts] == [
        f"Some context\n\n[file:///data.csv]\n\n{say('One')}",
        "One",
        say("Two and three"),
    ]
    assert request.images == [PNG]
    assert request.headers["authorization"] == "Bearer dummy"
    assert "tools" not in request.body
    assert not model.strays


@pytest.mark.parametrize(
    ("variables", "offered", "current"),
    [
        ({}, ["m1", "m2"], "m1"),
        ({"OPENAI_MODEL": "m2"}, ["m1", "m2"], "m2"),
        ({"OPENAI_MODEL": "m2", "DIPLOID_MODEL": "own"}, ["m1", "m2", "own"], "own"),
    ],
)
@synchronous
async def test_the_first_model(model, variables, offered, current):
    async with engine(model, **variables) as client:
        assert [option["value"] for option in client.option["options"]] == offered
        assert client.option["currentValue"] == current


@synchronous
async def test_switching_the_model_keeps_the_conversation(model):
    async with engine(model) as client:
        await client.ask(say("Before"))
        assert (await client.choose("m2"))["currentValue"] == "m2"
        await client.ask("Go on")

    assert [request.model for request in model.requests] == ["m1", "m2"]
    assert model.requests[-1].text_of("assistant") == "Before"
    assert "authorization" not in model.requests[-1].headers


@synchronous
async def test_with_no_list_of_models_the_prompt_asks_for_one():
    with completions(lambda _: events(delta("stop", content="Hi"))) as (settings, bodies):
        async with running("openai", OPENAI_BASE_URL=settings["OPENAI_BASE_URL"]) as client:
            assert "DIPLOID_MODEL" in str(await error_of(client.ask("Hello")))
            await client.choose("unlisted")
            await client.ask("Hello")

    assert [body["model"] for body in bodies] == ["unlisted"]


@synchronous
async def test_cancel_hangs_up_and_keeps_the_partial_reply(model):
    async with engine(model) as client:
        turn = client.ask(stall("So far"))
        await until(client.text)
        await client.cancel(turn)
        await until(model.hung_up.is_set, 5)
        await client.ask("Go on")

    assert [part.role for part in model.requests[-1].parts] == ["user", "assistant", "user"]
    assert model.requests[-1].text_of("assistant").startswith("So far")


@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [(401, -32000, "OPENAI_API_KEY"), (404, -32603, "/models"), (500, -32603, "log")],
)
@synchronous
async def test_a_failed_prompt_is_taken_back_but_its_context_is_not_lost(model, status, code, advice):
    async with engine(model) as client:
        error = await error_of(client.ask("Sent once", fail(status)))
        await client.ask("Again")

    assert error.code == code
    assert f"HTTP {status}: The mock model answers {status}." in str(error)
    assert advice in str(error)
    assert model.requests[-1].text == "Sent once\n\nAgain"


@pytest.mark.parametrize(
    ("variables", "code", "name"),
    [
        ({}, -32000, "OPENAI_API_KEY"),
        ({"OPENAI_BASE_URL": "http://127.0.0.1:1", "OPENAI_API_KEY": "se\ncret"}, -32000, "OPENAI_API_KEY"),
        ({"OPENAI_BASE_URL": "127.0.0.1:1"}, -32603, "OPENAI_BASE_URL"),
    ],
)
@synchronous
async def test_bad_settings_are_named_before_any_request(model, variables, code, name):
    # Were a request made after all, the mock would catch it as a proxy.
    error = await error_of(running("openai", HTTPS_PROXY=model.url, **variables).__aenter__())

    assert error.code == code
    assert name in str(error)
    assert "cret" not in str(error)
    assert not model.strays


@synchronous
async def test_a_server_that_is_down():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        async with running("openai", OPENAI_BASE_URL=f"http://me:secret@{address}") as client:
            message = str(await error_of(client.ask("Hello")))

    assert f"The connection to http://{address} failed" in message
    assert "OPENAI_BASE_URL" in message


@synchronous
async def test_thoughts_line_separators_and_the_window():
    def answer(request):
        if request.path == "/models":
            return document({"data": [{"id": "m", "max_model_len": 4096}]})
        usage = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 3}}
        return events(delta(reasoning_content="a"), delta(reasoning="b"), delta("stop", content="c\u2028d"), usage)

    with serving(answer) as address:
        async with running("openai", OPENAI_BASE_URL=address) as client:
            await client.ask("Hello")

    assert client.text("agent_thought_chunk") == "ab"
    assert client.text() == "c\u2028d"
    assert [(update["used"], update["size"]) for update in client.all("usage_update")] == [(8, 4096)]


@pytest.mark.parametrize(
    ("response", "stop_reason"),
    [
        (events(delta("length", content="Hi")), "max_tokens"),
        (events(delta("content_filter", content="Hi")), "refusal"),
        (document({"choices": [{"message": {"content": "Hi"}, "finish_reason": "eos"}]}), "end_turn"),
    ],
)
@synchronous
async def test_stop_reasons(response, stop_reason):
    with completions(lambda _: response) as (settings, _):
        async with running("openai", **settings) as client:
            assert (await client.ask("Hello")).stop_reason == stop_reason
            assert client.text() == "Hi"


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (events(delta(content="Hi")), "broke off"),
        (events(delta(content="Hi"), {"error": {"message": "out of memory"}}), "out of memory"),
        ((200, {}, [b"<html>Welcome</html>"]), "sent no completion"),
        ((502, {}, [b"Bad\ngateway"]), "HTTP 502: Bad gateway"),
    ],
)
@synchronous
async def test_a_broken_reply_is_an_error(response, message):
    with completions(lambda _: response) as (settings, _):
        async with running("openai", **settings) as client:
            assert message in str(await error_of(client.ask("Hello")))


@pytest.mark.parametrize(("field", "feature"), [("image_url", "images"), ("stream_options", "token counts")])
@synchronous
async def test_a_refused_feature_is_left_out_from_then_on(field, feature):
    def answer(body):
        if field in str(body):
            return document({"error": {"message": f"{field} is not supported"}}, 400)
        return events(delta("stop", content="Hi"))

    with completions(answer) as (settings, bodies):
        async with running("openai", **settings) as client:
            await client.ask(IMAGE, "Hello")
            assert f"without {feature}" in client.all("notice")[0]["title"]
            await client.ask("Again")

    assert client.text() == "Hi"
    assert len(bodies) == 3
