"""`Agent.map`: a prompt for each of many inputs, each in a clean session."""
