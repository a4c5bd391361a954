"""The one reader of tables as people save them: CSV, workbooks and SQL."""

from sim.golden.tables.read import read_all, read_tables
from sim.golden.tables.table import Layout, Problems, Row, Table

__all__ = ["Layout", "Problems", "Row", "Table", "read_all", "read_tables"]
