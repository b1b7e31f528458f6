"""Identities, and the personas that their folders describe."""
