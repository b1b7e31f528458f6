"""A persona plays in a DjangoMOO world, over SSH."""

from .bridge import Moo

BRIDGE = Moo
