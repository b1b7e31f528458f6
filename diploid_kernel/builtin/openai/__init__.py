"""The `openai` engine: any chat-completions address, with the client's MCP servers as its tools."""
