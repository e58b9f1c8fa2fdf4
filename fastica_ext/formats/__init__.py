"""Kinds of input and output: each is read and written by one `Format`."""
