"""Signed webhooks between agents, as diploid-mesh and mesh-peer-registry speak them."""

from .bridge import Mesh as BRIDGE

__all__ = ["BRIDGE"]
