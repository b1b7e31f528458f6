"""A BERT sentence encoder on CTranslate2. It is downloaded and converted once, with NumPy in place of torch."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2.specs import Activation, EmbeddingsMerge, TransformerEncoderModelSpec, TransformerEncoderSpec
from filelock import FileLock
from huggingface_hub import cached_assets_path, hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

_LONGEST = 256  # tokens
_BATCH = 16
_FILES = ("config.json", "tokenizer.json", "1_Pooling/config.json", "model.safetensors")


class Encoder:
    def __init__(self, name: str) -> None:
        """`name` is a model on the Hugging Face hub, or a folder with the same files."""
        folder = cached_assets_path("diploid-kernel", namespace="encoders", subfolder=name) / "int8"
        with FileLock(folder.with_name("lock")):
            if not folder.is_dir():
                _install(name, folder)
        self._model = ctranslate2.Encoder(str(folder), compute_type="int8", intra_threads=1)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_LONGEST)
        self._pools_first = json.loads((folder / "pooling.json").read_bytes()).get("pooling_mode_cls_token")
        self._has_prefixes = "e5" in Path(name).name.split("-")  # that family was trained with them
        self.width = len(self.encode([""], "query")[0])

    def encode(self, texts: list[str], role: str) -> Vectors:
        """A unit vector for each text. `role` is "query" or "passage"."""
        prefix = f"{role}: " if self._has_prefixes else ""
        tokens = [self._tokenizer.encode(prefix + text[: _LONGEST * 10]).ids for text in texts]
        order = sorted(range(len(texts)), key=lambda n: len(tokens[n]))  # less padding
        pooled = {}
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            states = np.asarray(self._model.forward_batch([tokens[n] for n in batch]).last_hidden_state)
            for n, state in zip(batch, states, strict=True):
                pooled[n] = state[: 1 if self._pools_first else len(tokens[n])].mean(axis=0)
        vectors: Vectors = np.stack([pooled[n] for n in range(len(texts))])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def _install(name: str, folder: Path) -> None:
    with TemporaryDirectory(dir=folder.parent) as scratch:
        source, draft = Path(name) if Path(name).is_dir() else Path(scratch), Path(scratch, "draft")
        for file in _FILES:
            if source == Path(scratch):
                hf_hub_download(name, file, local_dir=source)
            config = json.loads((source / "config.json").read_bytes())
            if (kind := (config.get("model_type"), config.get("hidden_act"))) != ("bert", "gelu"):
                raise ValueError(f"only BERT models are supported, and this one is {kind[0]} with {kind[1]}")
        spec = _spec(config, load_file(source / "model.safetensors"))
        spec.validate()
        spec.optimize("int8")
        draft.mkdir()
        spec.save(str(draft))
        shutil.copy(source / "tokenizer.json", draft)
        shutil.copy(source / "1_Pooling/config.json", draft / "pooling.json")
        draft.rename(folder)


def _spec(config: dict[str, Any], weights: dict[str, Any]) -> Any:
    def read(kind: str, *layers: str) -> Vectors:
        return np.concatenate([weights[f"{layer}.{kind}"] for layer in layers], dtype=np.float32)

    def linear(target: Any, *layers: str) -> None:
        target.weight, target.bias = read("weight", *layers), read("bias", *layers)

    def norm(target: Any, layer: str) -> None:
        target.gamma, target.beta = read("weight", f"{layer}.LayerNorm"), read("bias", f"{layer}.LayerNorm")

    encoder = TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = read("weight", "embeddings.word_embeddings")
    encoder.embeddings[1].weight = read("weight", "embeddings.token_type_embeddings")
    encoder.position_encodings.encodings = read("weight", "embeddings.position_embeddings")
    norm(encoder.layernorm_embedding, "embeddings")
    for number, layer in enumerate(encoder.layer):
        prefix, attention = f"encoder.layer.{number}", layer.self_attention
        linear(attention.linear[0], *(f"{prefix}.attention.self.{part}" for part in ("query", "key", "value")))
        linear(attention.linear[1], f"{prefix}.attention.output.dense")
        norm(attention.layer_norm, f"{prefix}.attention.output")
        linear(layer.ffn.linear_0, f"{prefix}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{prefix}.output.dense")
        norm(layer.ffn.layer_norm, f"{prefix}.output")
    spec = TransformerEncoderModelSpec(encoder)
    spec.register_vocabulary([str(number) for number in range(config["vocab_size"])])  # we pass ids, not tokens
    spec.config.unk_token, spec.config.layer_norm_epsilon = "0", config["layer_norm_eps"]
    return spec
