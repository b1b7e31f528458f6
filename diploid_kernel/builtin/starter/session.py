"""A conversation with the local model."""

import asyncio
import os
from contextlib import aclosing
from typing import Self

from ...rpc import INTERNAL_ERROR, INVALID_PARAMS, Json, RpcError
from ..session import Prompt, Session
from ..turn import Turn
from .cache import model_folder
from .conversation import REPLY_TOKENS, WINDOW, Conversation
from .extra import missing_extra
from .model import Model

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# Not the 1.7B size: it converts, but writes nonsense in 8-bit arithmetic.
MODELS = [DEFAULT_MODEL, "HuggingFaceTB/SmolLM2-135M-Instruct"]


class StarterSession(Session):
    engine = "starter"

    def __init__(self, model: str) -> None:
        super().__init__(model, [*MODELS, model])
        self._conversation = Conversation()

    @classmethod
    async def open(cls, params: Json) -> Self:
        return cls(os.environ.get("DIPLOID_MODEL") or DEFAULT_MODEL)

    def choose(self, model: str) -> None:
        if model not in self.offered:
            raise RpcError(INVALID_PARAMS, f"starter has no model {model}. Choose from {', '.join(MODELS)}.")
        super().choose(model)

    async def reply(self, prompt: Prompt, turn: Turn) -> str:
        self._conversation.note(prompt.context)
        if prompt.images:
            turn.warn("The starter engine cannot see images, so it answers from the text alone.")
        model = await _load(self.model, turn)
        question = self._conversation.render(prompt.words, model)
        answer: list[int] = []
        said = ""
        try:
            async with aclosing(model.generate(question, REPLY_TOKENS)) as tokens:
                async for token in tokens:
                    answer.append(token)
                    text = model.decode(answer).rstrip("\ufffd")  # a character can span several tokens
                    if fresh := text[len(said) :]:
                        turn.say(fresh)
                        said = text
                    if len(answer) == REPLY_TOKENS or is_looping(answer):
                        return "max_tokens"
            return "end_turn"
        finally:
            self._conversation.add(prompt.words, said)
            turn.count(len(question), len(answer), WINDOW)

    async def close(self) -> None:
        """The loaded model stays, for the other sessions."""


async def _load(name: str, turn: Turn) -> Model:
    if problem := missing_extra():
        raise RpcError(INTERNAL_ERROR, problem)
    return await asyncio.to_thread(Model.load, await model_folder(name, turn))


def is_looping(tokens: list[int], span: int = 24) -> bool:
    """Whether the last `span` tokens have now come three times, as when a small model is stuck."""
    return sum(tokens[start : start + span] == tokens[-span:] for start in range(len(tokens))) >= 3
