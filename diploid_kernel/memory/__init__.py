"""What an identity remembers: readable files, a derived search index, and optionally a Hindsight server."""
