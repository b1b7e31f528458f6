"""The starter's first run, against a loopback hub that holds a tiny model of random numbers."""

import asyncio
import hashlib
import json
import time

import numpy as np
import psutil
import pytest
from support.builtin_client import error_of, running, synchronous, until
from support.builtin_servers import serving
from tokenizers import Tokenizer, models, pre_tokenizers

CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "vocab_size": 16,
    "rope_theta": 10000,
    "rms_norm_eps": 1e-5,
}


def tiny_tokenizer():
    tokenizer = Tokenizer(models.WordLevel({"word": 0}, unk_token="word"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return tokenizer.to_str().encode()


def tiny_weights():
    inner = [f"self_attn.{part}_proj" for part in "qkvo"] + [f"mlp.{p}_proj" for p in ("gate", "up", "down")]
    inner += ["input_layernorm", "post_attention_layernorm"]
    index, data, random = {}, b"", np.random.default_rng(0)
    for name in ["model.embed_tokens", "model.norm", "lm_head", *(f"model.layers.0.{n}" for n in inner)]:
        values = random.normal(size=[16] if name.endswith("norm") else [16, 16]).astype("<f2")
        offsets = [len(data), len(data) + values.nbytes]
        index[f"{name}.weight"] = {"dtype": "F16", "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    header = json.dumps(index).encode()
    return len(header).to_bytes(8, "little") + header + data


class Hub:
    def __init__(self):
        self.files = {
            "config.json": json.dumps(CONFIG).encode(),
            "tokenizer.json": tiny_tokenizer(),
            "model.safetensors": tiny_weights(),
        }
        self.downloads = []
        self.stalled = False

    def answer(self, request):
        name = request.path.rpartition("/")[2]
        if name not in self.files:
            return 404, {}, []
        digest = hashlib.sha256(self.files[name]).hexdigest()
        headers = {"Content-Length": len(self.files[name]), "ETag": digest, "X-Repo-Commit": "0" * 40}
        return 200, headers, self.send(name)

    def send(self, name):
        self.downloads.append(name)
        while self.stalled and name == "model.safetensors":
            time.sleep(0.01)
        yield self.files[name]


@pytest.fixture
def hub(tmp_path):
    hub = Hub()
    with serving(hub.answer) as address:
        hub.settings = {"HF_ENDPOINT": address, "HF_HOME": tmp_path, "DIPLOID_MODEL": "tests/tiny"}
        hub.settings |= {"HF_ASSETS_CACHE": tmp_path / "assets", "HF_HUB_OFFLINE": 0, "HF_TOKEN": ""}
        yield hub
        hub.stalled = False


async def start_stalled_download(hub, client):
    hub.stalled = True
    turn = client.ask("Hello")
    await until(lambda: "model.safetensors" in hub.downloads)
    return turn, psutil.Process(client.process.pid).children()[0]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@synchronous
async def test_two_engines_download_once_and_only_a_client_that_asked_gets_progress(hub, tmp_path):
    async with (
        running("starter", **hub.settings) as first,
        running("starter", capabilities={}, **hub.settings) as second,
    ):
        assert not hub.downloads
        turn, _ = await start_stalled_download(hub, first)
        other_turn = second.ask("Hello")
        await until(lambda: sum(bool(report["total"]) for report in first.progress) >= 4)
        hub.stalled = False
        await asyncio.gather(turn, other_turn)

    assert first.usage == second.usage
    assert sorted(hub.downloads) == sorted(hub.files)
    assert not list(tmp_path.rglob("*.safetensors"))
    assert not second.progress
    assert {"Downloading tests/tiny", "Converting tests/tiny"} <= {report["label"] for report in first.progress}
    last = first.progress[-1]
    assert last["sessionId"] == first.session_id
    assert 0 < last["done"] <= last["total"] == len(hub.files["model.safetensors"])


@synchronous
async def test_cancel_stops_the_download_and_the_next_prompt_starts_it_again(hub):
    async with running("starter", **hub.settings) as client:
        turn, installer = await start_stalled_download(hub, client)
        await client.cancel(turn)
        await until(lambda: has_ended(installer), 5)
        hub.stalled = False
        await client.ask("Hello")

    assert client.usage["inputTokens"]


@synchronous
async def test_the_download_does_not_outlive_a_killed_engine(hub):
    async with running("starter", **hub.settings) as client:
        turn, installer = await start_stalled_download(hub, client)
        client.process.kill()
        with pytest.raises(ConnectionError):
            await turn
        await until(lambda: has_ended(installer), 5)


@synchronous
async def test_another_architecture_is_refused_before_its_weights_are_downloaded(hub):
    hub.files["config.json"] = b'{"model_type": "gpt2"}'
    async with running("starter", **hub.settings) as client:
        assert "its architecture is gpt2" in str(await error_of(client.ask("Hello")))

    assert "model.safetensors" not in hub.downloads


@synchronous
async def test_a_failed_download_names_the_cause_and_the_next_step(hub):
    del hub.files["model.safetensors"]
    async with running("starter", **hub.settings) as client:
        message = str(await error_of(client.ask("Hello")))

    assert message.startswith("Downloading tests/tiny failed")
    assert "404" in message
    assert "ask again" in message
