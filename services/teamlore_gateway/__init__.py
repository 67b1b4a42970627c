"""The gateway: every operation, over REST and MCP."""
