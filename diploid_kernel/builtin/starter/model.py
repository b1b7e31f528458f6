"""A converted model and its tokenizer."""

import asyncio
import functools
import threading
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

from ...rpc import INTERNAL_ERROR, RpcError

START, END = "<|im_start|>", "<|im_end|>"  # the marks around a message in the ChatML format


class Model:
    def __init__(self, folder: Path) -> None:
        import ctranslate2
        import tokenizers

        self._generator = ctranslate2.Generator(str(folder), compute_type="auto")
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # a mark typed in a prompt is only text
        vocabulary = self._tokenizer.get_vocab()
        self._start: int = vocabulary[START]
        self._end: int = vocabulary[END]

    @staticmethod
    @functools.lru_cache(maxsize=1)
    def load(folder: Path) -> "Model":
        try:
            return Model(folder)
        except Exception as error:  # tokenizers raises nothing narrower
            message = f"The model could not be loaded: {error}\nDelete {folder} to download it again."
            raise RpcError(INTERNAL_ERROR, message) from error

    def encode(self, text: str) -> list[int]:
        valid = text.encode(errors="replace").decode()  # JSON can carry half of a surrogate pair
        return list(self._tokenizer.encode(valid, add_special_tokens=False).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens))

    def opening(self, role: str) -> list[int]:
        return [self._start, *self.encode(f"{role}\n")]

    def message(self, role: str, content: list[int]) -> list[int]:
        return [*self.opening(role), *content, self._end, *self.encode("\n")]

    async def generate(self, prompt: list[int], limit: int) -> AsyncGenerator[int, None]:
        """Closing the generator returns at once; the model then stops at its next token."""
        loop = asyncio.get_running_loop()
        tokens: asyncio.Queue[int] = asyncio.Queue()
        closed = threading.Event()

        def on_step(step: Any) -> bool:
            loop.call_soon_threadsafe(tokens.put_nowait, step.token_id)
            return closed.is_set()

        def run() -> None:
            try:
                self._generator.generate_batch(
                    [[self._tokenizer.id_to_token(token) for token in prompt]],
                    max_length=limit,
                    include_prompt_in_result=False,
                    repetition_penalty=1.1,
                    callback=on_step,
                )
            finally:
                loop.call_soon_threadsafe(tokens.put_nowait, self._end)

        running = loop.run_in_executor(None, run)
        try:
            while (token := await tokens.get()) != self._end:
                yield token
            await running
        finally:
            closed.set()
