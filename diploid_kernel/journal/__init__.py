"""A chat's only state: an append-only file of events, and what they add up to."""
