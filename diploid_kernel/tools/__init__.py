"""Tools for the agent, and the MCP server that offers them. They know nothing of IPython or of chats."""
