"""Reading a config's table, in any format. Only these names are for other packages."""

from ablative.io.rereading import column_reader
from ablative.io.table import read_table

__all__ = ["column_reader", "read_table"]
