"""Stateful worlds with an effect ledger, served over MCP with faults injected.

Importing this package does not import the MCP SDK: only the modules that serve a world do.
"""

from mock_mcp.errors import BadInput
from mock_mcp.world import Ctx, Record, Rejected, Speech, World

__all__ = ["BadInput", "Ctx", "Record", "Rejected", "Speech", "World"]
