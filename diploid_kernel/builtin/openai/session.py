"""A conversation with a remote model: ask it, run the tools that it calls, and ask again."""

import asyncio
import os
import re
from collections import defaultdict
from contextlib import suppress
from typing import ClassVar, Self

from ...rpc import INTERNAL_ERROR, Json, RpcError
from ..session import Prompt, Session, text_of
from ..turn import Turn
from .api import Api, Rejected
from .completion import Completion
from .history import History
from .toolbox import Toolbox

MAX_ROUNDS = 50
_STOP_REASONS: dict[str | None, str] = {"length": "max_tokens", "content_filter": "refusal"}
# What a request can do without, and the words by which a server refuses it.
_REFUSALS = {
    "token counts": r"stream_options",
    "images": r"image|\bvision\b|multimodal",
    "tools": r"\btools\b|\btool[ _](choice|use\b|calling)",
}


class OpenAISession(Session):
    engine = "openai"
    capabilities: ClassVar[Json] = {
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True},
        "sessionCapabilities": {"close": {}, "systemPrompt": {}},
    }

    def __init__(self, api: Api, toolbox: Toolbox, system: str) -> None:
        super().__init__(os.environ.get("DIPLOID_MODEL") or os.environ.get("OPENAI_MODEL") or "", [])
        self._api = api
        self._toolbox = toolbox
        self._history = History(system)
        self._windows: dict[str, int | None] = {}
        self._refused: dict[str, set[str]] = defaultdict(set)

    @classmethod
    async def open(cls, params: Json) -> Self:
        system = "\n\n".join(map(text_of, (params.get("systemPrompt") or {}).get("content", [])))
        session = cls(Api(), Toolbox(params.get("mcpServers") or [], params.get("cwd")), system)
        with suppress(RpcError):  # a key may chat but not list; if the trouble is real, the prompt meets it
            await session._list_models()
        return session

    async def reply(self, prompt: Prompt, turn: Turn) -> str:
        self._history.ask(prompt)
        completion = Completion(turn)
        try:
            await self._require_model(turn)
            await self._toolbox.refresh(turn)
            for _ in range(MAX_ROUNDS):
                await self._complete(completion, turn)
                if completion.finish_reason in _STOP_REASONS or not completion.calls:
                    stop_reason = _STOP_REASONS.get(completion.finish_reason, "end_turn")
                    break
                calling, completion = completion, Completion(turn)
                await self._run_calls(calling, turn)
            else:
                stop_reason = "max_turn_requests"
        except asyncio.CancelledError:
            stop_reason = "cancelled"
        except Exception:
            self._history.fail(completion.text)
            raise
        self._history.answer(completion.text)
        return stop_reason

    async def close(self) -> None:
        await self._toolbox.close()
        await self._api.close()

    async def _list_models(self) -> None:
        self._windows = await self._api.models()
        self.offered = list(self._windows)
        # OpenAI lists speech and embedding models too, and some of its models are dear.
        if not self.model and self.offered and not self._api.is_default:
            self.model = self.offered[0]

    async def _require_model(self, turn: Turn) -> None:
        if self.model:
            return
        await self._list_models()
        if not self.model:
            raise RpcError(INTERNAL_ERROR, "No model is chosen. Use /model NAME, or set DIPLOID_MODEL.")
        turn.update("config_option_update", configOptions=self.options())

    async def _complete(self, completion: Completion, turn: Turn) -> None:
        """Ask the model, doing without whatever it refuses."""
        model = self.model
        wanted = {"token counts": True, "images": self._history.has_images(), "tools": self._toolbox.tools}
        features = {name for name in wanted if wanted[name]} - self._refused[model]
        refusals: dict[str, str] = {}
        while True:
            try:
                await self._api.complete(self._request(model, features), completion)
                break
            except Rejected as rejection:
                if not (feature := _blamed(rejection, features)):
                    raise
                features.remove(feature)
                refusals[feature] = rejection.reason
        for feature, reason in refusals.items():  # only now is it clear that these were the trouble
            self._refused[model].add(feature)
            turn.warn(f"{model} goes on without {feature}. The server said: {reason}")
        if usage := completion.usage:
            read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
            turn.count(read, written, self._windows.get(model))

    def _request(self, model: str, features: set[str]) -> Json:
        messages = self._history.messages(images="images" in features)
        request = {"model": model, "messages": messages, "stream": True}
        if "token counts" in features:
            request["stream_options"] = {"include_usage": True}
        if "tools" in features:
            request["tools"] = self._toolbox.declarations()
        return request

    async def _run_calls(self, completion: Completion, turn: Turn) -> None:
        results: list[list[Json]] = []
        try:
            for call in completion.calls:
                results.append(await self._toolbox.run(call, turn))
        finally:
            self._history.add_calls(completion.message_with_calls(), results)


def _blamed(rejection: Rejected, features: set[str]) -> str | None:
    if rejection.status in (401, 403, 429):
        return None
    named = (name for name, words in _REFUSALS.items() if re.search(words, rejection.reason, re.IGNORECASE))
    return next((name for name in named if name in features), None)
