"""`teamlore mcp`: the MCP server that an agent starts.

An agent goes on without a server that is slow to list its tools. So nothing here imports the MCP
SDK, pydantic or typer, or waits for a gateway, until a tool is called.
"""
