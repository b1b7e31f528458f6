"""A Telegram bot, by which listed users talk to a notebook or to `diploid serve`."""

from .bridge import Telegram

BRIDGE = Telegram
