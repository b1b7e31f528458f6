"""One message of ours, as it ought to be, and the call that makes it so."""

import base64
import os
import time
from dataclasses import dataclass, field
from typing import Any

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, MessageEntity, ReplyParameters
from telegram.error import BadRequest

from ...rpc import Json

_LARGEST_PHOTO = 10_000_000  # bytes


@dataclass
class Post:
    place: int  # Telegram's id for the chat
    text: str = ""  # without text or a picture, the message is deleted
    entities: list[Json] = field(default_factory=list)
    picture: Json | None = None  # {"mime": …, "data": base64}
    buttons: dict[str, str] = field(default_factory=dict)  # what a click sends → its label
    reply_to: int | None = None
    is_silent: bool = False
    is_kept: bool = True  # on disk, until it is delivered
    id: int | None = None  # Telegram's, once it is sent
    key: str = field(default_factory=lambda: f"{time.time_ns()}-{os.urandom(4).hex()}")

    async def deliver(self, bot: Bot) -> None:
        try:
            if self.picture:
                await self._send_picture(bot, self.picture)
            elif self.text and not self.id:
                self.id = (await bot.send_message(**self._content(), **self._address())).id
            elif self.text:
                await bot.edit_message_text(chat_id=self.place, message_id=self.id, **self._content())
            elif self.id:
                await bot.delete_message(self.place, self.id)
        except BadRequest as error:
            words = error.message.lower()
            if self.id and "message to edit not found" in words:  # the user has deleted it
                self.id = None
            elif self.entities and ("entit" in words and "not modified" not in words):
                self.entities = []
            elif "not modified" in words or "message to delete not found" in words:
                return
            else:
                raise
            await self.deliver(bot)

    async def _send_picture(self, bot: Bot, picture: Json) -> None:
        """What Telegram will not take as a photo, such as a very long plot, goes as a file."""
        content, name = base64.b64decode(picture["data"]), f"picture.{picture['mime'].partition('/')[2]}"
        if len(content) <= _LARGEST_PHOTO:
            try:
                self.id = (await bot.send_photo(photo=content, filename=name, **self._address())).id
                return
            except BadRequest:
                pass
        self.id = (await bot.send_document(document=content, filename=name, **self._address())).id

    def _address(self) -> dict[str, Any]:
        quoted = ReplyParameters(self.reply_to, allow_sending_without_reply=True) if self.reply_to else None
        return {"chat_id": self.place, "reply_parameters": quoted, "disable_notification": self.is_silent}

    def _content(self) -> dict[str, Any]:
        rows = [[InlineKeyboardButton(label, callback_data=data)] for data, label in self.buttons.items()]
        return {
            "text": self.text,
            "entities": [MessageEntity(**entity) for entity in self.entities],
            "reply_markup": InlineKeyboardMarkup(rows) if rows else None,
            # For a preview Telegram would fetch the address, with whatever the agent has put in it.
            "link_preview_options": LinkPreviewOptions(is_disabled=True),
        }
