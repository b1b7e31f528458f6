"""The messages of a conversation, kept in a form that strict servers accept however a turn ends."""

from dataclasses import replace

from ...rpc import Json
from ..session import Prompt, text_of

_NO_IMAGE = "[An image is left out here, because you cannot see images.]"


class History:
    def __init__(self, system: str = "") -> None:
        self._entries: list[Prompt | Json] = [{"role": "system", "content": system}] if system else []
        self._undelivered: list[str] = []
        self._turn_start = 0

    def messages(self, *, images: bool) -> list[Json]:
        return [_user(entry, images) if isinstance(entry, Prompt) else entry for entry in self._entries]

    def has_images(self) -> bool:
        return any(isinstance(entry, Prompt) and entry.images for entry in self._entries)

    def ask(self, prompt: Prompt) -> None:
        carried = [text for text in self._undelivered if text not in prompt.context]
        self._undelivered = []
        self._turn_start = len(self._entries)
        self._entries.append(replace(prompt, context=carried + prompt.context))

    def answer(self, text: str) -> None:
        self._entries.append({"role": "assistant", "content": text or "[No reply.]"})

    def fail(self, text: str) -> None:
        """Take back a prompt that got nowhere, since it may be the cause. Its context goes with the next."""
        match self._entries[self._turn_start :]:
            case [Prompt(context=context)] if not text:
                self._entries.pop()
                self._undelivered = context
            case _:
                self.answer(text)

    def add_calls(self, message: Json, results: list[list[Json]]) -> None:
        """Every call needs a result, also one that a cancel kept from finishing."""
        self._entries.append(message)
        for position, call in enumerate(message["tool_calls"]):
            text = "The turn was stopped before this call finished."
            if position < len(results):
                text = "\n".join(map(text_of, results[position])) or "[No output.]"
            self._entries.append({"role": "tool", "tool_call_id": call["id"], "content": text})
        # Only a user message can hold images.
        if images := [block for blocks in results for block in blocks if block["type"] == "image"]:
            self._entries.append(Prompt("These are the images from the tool results above.", [], images))


def _user(prompt: Prompt, images: bool) -> Json:
    left_out = [_NO_IMAGE] if prompt.images and not images else []
    text = "\n\n".join([*prompt.context, *left_out, prompt.words])
    if left_out or not prompt.images:
        return {"role": "user", "content": text}  # a plain string suits every server
    return {"role": "user", "content": [*map(_image_part, prompt.images), {"type": "text", "text": text}]}


def _image_part(image: Json) -> Json:
    return {"type": "image_url", "image_url": {"url": f"data:{image['mimeType']};base64,{image['data']}"}}
