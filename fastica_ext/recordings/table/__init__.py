"""Tables: text files, which DuckDB parses, and DataFrames."""
