"""A Korean securities desk: products, quotes, timers, orders and ELS. Every figure is synthetic."""

# Importing a module registers its tools.
from mock_mcp.securities import arithmetic, els, orders, products, timers  # noqa: F401
from mock_mcp.securities.desk import world

__all__ = ["world"]
