"""The Twins protocol: agents that share a file, or an HTTP address, and each other's tools."""

from .bridge import Twins as BRIDGE

__all__ = ["BRIDGE"]
