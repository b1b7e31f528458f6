"""What a plugin's author imports."""

from .base import Answer, Call, Plugin, Refuse, Rewrite, Run, command, tool

__all__ = ["Answer", "Call", "Plugin", "Refuse", "Rewrite", "Run", "command", "tool"]
