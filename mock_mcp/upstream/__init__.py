"""Someone else's MCP server: as a scenario's world, as a recording of one, and behind the proxy."""
