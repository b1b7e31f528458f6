"""Turn a Llama-style checkpoint into an 8-bit CTranslate2 model, with NumPy in place of torch."""

import json
import math
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerDecoderModelSpec
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ...rpc import Json
from .model import END, START

WEIGHTS = "model.safetensors"
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_VARIANTS = ("rope_scaling", "rope_interleaved", "attention_bias", "mlp_bias", "quantization_config")

Tensor = NDArray[np.float32]


class Unsupported(Exception):
    """The model is of a kind that would convert to nonsense."""


def check(source: Path) -> None:
    """Needs only the small files, so that it can run before the weights are downloaded."""
    config = _config(source)
    if config.get("model_type") != "llama":
        raise Unsupported(f"its architecture is {config.get('model_type')}, and only llama is supported")
    if variants := [name for name in _VARIANTS if config.get(name)]:
        raise Unsupported(f"it uses {', '.join(variants)}")
    if "rope_theta" not in config:
        raise Unsupported("its config.json has no rope_theta")
    if not {START, END} <= _vocabulary(source).keys():
        raise Unsupported("it does not use the ChatML format")


def convert(source: Path, target: Path, on_read: Callable[[int], None]) -> None:
    config, vocabulary = _config(source), _vocabulary(source)
    spec = TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        num_heads_kv=config.get("num_key_value_heads"),
        head_dim=config.get("head_dim"),
        activation=Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,  # all dimensions
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
    )
    _fill(spec.decoder, _reader(source / WEIGHTS, on_read), tied=config.get("tie_word_embeddings", False))
    tokens = {number: token for token, number in vocabulary.items()}
    spec.register_vocabulary([tokens.get(n, f"<unused {n}>") for n in range(config["vocab_size"])])
    spec.config.bos_token, spec.config.eos_token, spec.config.unk_token = START, END, END
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.validate()
    spec.optimize()  # stores tied weights once
    target.mkdir()
    spec.save(str(target))
    shutil.copy(source / "tokenizer.json", target)


def _fill(decoder: Any, read: Callable[[str], Tensor], *, tied: bool) -> None:
    decoder.scale_embeddings = False
    _quantize(decoder.embeddings, read("model.embed_tokens"))
    if tied:
        decoder.projection.weight = decoder.embeddings.weight
        decoder.projection.weight_scale = decoder.embeddings.weight_scale
    else:
        _quantize(decoder.projection, read("lm_head"))
    decoder.layer_norm.gamma = read("model.norm")
    for number, layer in enumerate(decoder.layer):
        prefix, attention, ffn = f"model.layers.{number}", layer.self_attention, layer.ffn
        attention.layer_norm.gamma = read(f"{prefix}.input_layernorm")
        _quantize(attention.linear[0], np.vstack([read(f"{prefix}.self_attn.{part}_proj") for part in "qkv"]))
        _quantize(attention.linear[1], read(f"{prefix}.self_attn.o_proj"))
        ffn.layer_norm.gamma = read(f"{prefix}.post_attention_layernorm")
        _quantize(ffn.linear_0, read(f"{prefix}.mlp.gate_proj"))
        _quantize(ffn.linear_0_noact, read(f"{prefix}.mlp.up_proj"))
        _quantize(ffn.linear_1, read(f"{prefix}.mlp.down_proj"))


def _quantize(layer: Any, weight: Tensor) -> None:
    """One matrix at a time: left to CTranslate2, the whole model would be in memory as 32-bit floats."""
    peaks = np.abs(weight).max(axis=1)
    layer.weight_scale = 127 / np.maximum(peaks, np.float32(1e-12))
    weight *= layer.weight_scale[:, None]
    layer.weight = np.rint(weight, out=weight).astype(np.int8)


def _reader(path: Path, on_read: Callable[[int], None]) -> Callable[[str], Tensor]:
    """Read safetensors directly, because its library gives NumPy no bfloat16."""
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        origin = file.tell()

    def read(layer: str) -> Tensor:
        entry = index[f"{layer}.weight"]
        offset = origin + entry["data_offsets"][0]
        values = np.fromfile(path, _STORED_AS[entry["dtype"]], math.prod(entry["shape"]), offset=offset)
        on_read(values.nbytes)
        if entry["dtype"] == "BF16":  # the upper half of a 32-bit float
            values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(entry["shape"])

    return read


def _config(source: Path) -> Json:
    return dict(json.loads((source / "config.json").read_bytes()))


def _vocabulary(source: Path) -> dict[str, int]:
    return dict(Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab())
