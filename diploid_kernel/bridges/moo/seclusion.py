"""The persona's chat. Strangers talk to it and it talks back, so it is kept away from the user's work."""

from ...chat.chat import Chat
from ...home import private_folder
from ...journal.journal import Journal, identity_folder, journal_path
from .options import Options
from .reflexes import PLUGIN

_LEFT_BEHIND = ("bridges", "mcp", "record")


def secluded_chat(main: Chat, options: Options) -> Chat:
    """It has no notebook and no other bridge's tools. Its folder is empty, since engines read theirs unasked."""
    settings, name = main.settings, f"moo {options.player}"
    arguments = {key: getattr(settings, key) for key in settings.origins if key not in _LEFT_BEHIND}
    arguments |= {key: value for key in ("identity", "engine", "model") if (value := getattr(options, key))}
    arguments["plugins"] = {**settings.plugins, PLUGIN: {}}
    if options.engine and not options.model:  # the notebook's is of another engine
        arguments["model"] = None
    folder = private_folder(identity_folder(options.identity) / "bridges" / "moo")
    return Chat(lambda identity: Journal(journal_path(identity, name)), folder, arguments)
