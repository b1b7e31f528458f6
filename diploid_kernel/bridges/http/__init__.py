"""Chats, commands, tasks and rooms over HTTP."""

from .server import HttpBridge as BRIDGE

__all__ = ["BRIDGE"]
