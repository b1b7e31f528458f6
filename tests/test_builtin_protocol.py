"""What both built-in engines do as ACP agents."""

import json
import subprocess
import sys

import pytest
from support.builtin_client import error_of, running, synchronous
from support.model import MockModel, stall


@pytest.mark.parametrize("engine", ["starter", "openai"])
def test_initialize_imports_nothing_heavy_and_the_end_of_input_ends_the_process(engine):
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    with subprocess.Popen(
        [sys.executable, "-X", "importtime", "-m", "diploid_kernel.builtin", engine],
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        text=True,
    ) as process:
        output, log = process.communicate(f"not JSON\n{json.dumps(request)}\n", timeout=20)

    capabilities = json.loads(output)["result"]["agentCapabilities"]
    assert process.returncode == 0
    assert not capabilities.get("loadSession")
    assert "resume" not in capabilities["sessionCapabilities"]
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "asyncio" in imported
    assert not imported & {"ctranslate2", "huggingface_hub", "numpy", "tokenizers", "pydantic", "IPython"}


@synchronous
async def test_a_closed_session_is_not_found():
    async with running("starter") as client:
        await client.connection.close_session(session_id=client.session_id)
        assert (await error_of(client.ask("Hello"))).code == -32002


@synchronous
async def test_a_second_prompt_is_refused_and_the_first_can_be_cancelled_at_once():
    with MockModel() as model:
        async with running("openai", OPENAI_BASE_URL=f"{model.url}/v1") as client:
            first = client.ask(stall())
            assert "still answering" in str(await error_of(client.ask("Hello")))
            await client.cancel(first)
