"""Tables: text files such as CSV, and DataFrames."""

from .format import TableFormat

__all__ = ["TableFormat"]
