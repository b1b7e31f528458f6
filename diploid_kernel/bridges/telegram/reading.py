"""Turns a Telegram message into a request."""

import base64
import re
import textwrap

from telegram import BotCommand, Document, Message, PhotoSize
from telegram.error import TelegramError

from ...chat import commands
from ...chat.commands.table import COMMANDS
from ...chat.request import Request
from ...errors import BridgeError, UsageError
from ...rpc import Json
from ...views.markdown import PICTURES
from .client import Client

LARGEST_PICTURE = 5_000_000  # bytes

_COMMAND = re.compile(r"/(?P<name>\w+)(?:@(?P<bot>\w+))?(?=\s|\Z)", re.A)


def menu() -> list[BotCommand]:
    return [BotCommand(_spelt(name), COMMANDS[name].summary[:256] or name) for name in sorted(COMMANDS)]


def typed(message: Message, bot: str) -> str | None:
    """What the user wrote, with a command in our spelling. None if it is not for us."""
    if not (message.text or message.effective_attachment):  # such as that someone has joined
        return None
    text = "" if message.forward_origin else message.text or message.caption or ""
    if not (match := _COMMAND.match(text)):
        return text
    if (match["bot"] or bot).lower() != bot.lower():
        return None
    ours = {"start": "help"} | {_spelt(name): name for name in COMMANDS}
    return f"/{ours.get(match['name'].lower(), match['name'])}{text[match.end() :]}"


async def read(message: Message, text: str, client: Client) -> Request:
    if message.text and commands.is_one_command(text):
        return Request(text, is_command=True)
    if not message.text and not _picture_in(message):
        raise UsageError("Only text and pictures (PNG, JPEG, GIF or WebP) reach the agent.")
    quoted = message if message.forward_origin else message.reply_to_message
    quote = message.quote.text if message.quote else (quoted.text or quoted.caption) if quoted else None
    pictures = filter(None, map(_picture_in, filter(None, (message.reply_to_message, message))))
    images = [await _download(picture, client) for picture in pictures]
    parts = (quote and textwrap.indent(quote, "> ", lambda _: True), text)
    return Request("\n\n".join(filter(None, parts)) or "Look at this picture.", images=images)


def _spelt(name: str) -> str:
    return name.replace("-", "_")


def _picture_in(message: Message) -> PhotoSize | Document | None:
    if message.photo:
        return max(message.photo, key=lambda size: size.width)
    return message.document if message.document and message.document.mime_type in PICTURES else None


async def _download(picture: PhotoSize | Document, client: Client) -> Json:
    if (picture.file_size or 0) > LARGEST_PICTURE:
        raise UsageError(f"A picture may have {LARGEST_PICTURE // 10**6} MB. Send it as a photo, not as a file.")
    try:
        file = await client.quietly(client.bot.get_file(picture.file_id))
        content = await client.quietly(file.download_as_bytearray())
    except TelegramError as error:
        raise BridgeError(f"The picture could not be fetched, so send it again. {client.explain(error)}") from None
    mime = picture.mime_type if isinstance(picture, Document) else "image/jpeg"
    return {"mime": mime, "data": base64.b64encode(content).decode()}
