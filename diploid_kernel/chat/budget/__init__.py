"""The prompt budget: named blocks with caps, and what happens when a conversation outgrows its window."""
